// What the functions of a compiled kernel are written with.
//
// Each takes the fuel and gives back what is left, or a negative number if the lane has stopped. A function that stops
// saves its live slots in its frame, and so does each caller in turn. With `resume` set it finds its way back instead of
// starting: `resume` then holds its position, and a guard at the head of each loop on the way passes it on.

#define SLOT(offset) WORD(lane, frame + (offset))

#define GET_i32(address) WORD(lane, address)
#define GET_f32(address) as_float(WORD(lane, address))
#define GET_i64(address) get_wide(lane, address)
#define GET_f64(address) as_double(get_wide(lane, address))

#define SET_i32(address, value) WORD(lane, address) = (value)
#define SET_f32(address, value) WORD(lane, address) = as_uint(value)
#define SET_i64(address, value) set_wide(lane, address, value)
#define SET_f64(address, value) set_wide(lane, address, as_ulong(value))

#define STOP_IF(condition, why, at, save) if (RARELY(condition)) { status = (why); position = (at); goto save; }
#define TRY(attempt, at, save) STOP_IF((status = (attempt)) != GO, status, at, save)

// A caller's status is `GO`: only the innermost frame halts the lane.
#define STOPPED                                                                                                        \
    SLOT(FRAME_POSITION) = position;                                                                                   \
    if (status != GO) halt(lane, status, fuel, frame);                                                                 \
    return -1;

// Output outside loops is rare, and inlining each would only make the kernel slow to build.
APART uint output_once(Lane *lane, uint tag, uint size, ulong bits) {
    return output(lane, tag, size, bits);
}
