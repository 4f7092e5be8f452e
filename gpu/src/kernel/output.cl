// Writes the records of `cmm_vm::output` to a lane's outbox. Each function gives a status.

INLINE uint outbox_left(const Lane *lane) { return lane->outbox_size - lane->records_end; }

// Writes a tag and the low `size` bytes of `bits`. Records are not aligned, so they go byte by byte.
INLINE uint record(Lane *lane, uint tag, uint size, ulong bits) {
    if (RARELY(outbox_left(lane) < 9)) return OUTBOX_FULL;
    global uchar *at = lane->outbox + lane->records_end;
    at[0] = (uchar)tag;
    for (uint byte = 0; byte < size; byte++) at[1 + byte] = (uchar)(bits >> 8 * byte);
    lane->records_end += 1 + size;
    return GO;
}

INLINE uint output(Lane *lane, uint tag, uint size, ulong bits) {
    if (RARELY(lane->output_left < size)) return OUTPUT_LIMIT;
    uint status = record(lane, tag, size, bits);
    if (status == GO) {
        lane->output_left -= size;
        lane->values++;
    }
    return status;
}

// A text that does not fit goes out in pieces, each alone in its report, and the host joins them. With `tag` 0 the
// text is only paid for.
APART uint text(Lane *lane, uint tag, uint array) {
    View view = any_view(lane, array);
    uint counted = max(view.length, 1u);
    if (tag == TEXT_TAG && lane->output_left < counted) return OUTPUT_LIMIT;
    lane->bulk_steps = view.length / BYTES_PER_STEP;
    if (tag == 0) return GO;

    uint done = WORD(lane, LANE_DONE);
    if (done == 0) {
        bool alone = lane->records_end == lane->records_start;
        if (!alone && outbox_left(lane) < 5 + view.length) return OUTBOX_FULL;
        if (record(lane, tag, 4, view.length) != GO) return OUTBOX_FULL;
    }
    uint end = done + min(view.length - done, outbox_left(lane));
    global uchar *at = lane->outbox + lane->records_end;
    lane->records_end += end - done;
    for (; done < end; done++) *at++ = VIEW_BYTE(view, done);
    WORD(lane, LANE_DONE) = end < view.length ? end : 0;
    if (end < view.length) return IN_TEXT;

    if (tag == TEXT_TAG) {
        lane->output_left -= counted;
        lane->values++;
    }
    return GO;
}
