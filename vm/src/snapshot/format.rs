//! The bytes of a snapshot: magic, version, the header and the state through bincode, and a CRC-32 of all that.
//!
//! These types are the format. Their fields and variants never change within a version.

use bincode::config::{Configuration, standard};
use bincode::de::BorrowDecoder;
use bincode::enc::Encoder;
use bincode::enc::write::SizeWriter;
use bincode::error::{DecodeError, EncodeError};
use bincode::{BorrowDecode, Encode};

use super::Progress;
use super::error::SnapshotError;
use super::image::Identity;
use super::version::SNAPSHOT_VERSION;

const MAGIC: [u8; 4] = *b"\xC2cms";

const CONFIG: Configuration = standard();
const PREFIX_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
const MALFORMED: SnapshotError = SnapshotError::Invalid("its contents are malformed");

#[derive(Encode, BorrowDecode)]
struct Header {
    job: [u8; 32],
    microtask: u64,
    steps: u64,
    values: u64,
    output_bytes: u64,
}

#[derive(Encode, BorrowDecode)]
pub(super) struct StoredState<'a> {
    pub frames: List<Frame>,
    pub globals: Slots,
    pub arrays: List<Array<'a>>,
}

/// The number and canonical bits of each slot that is alive and not zero, in order.
pub(super) type Slots = List<(u32, u64)>;

#[derive(Encode, BorrowDecode)]
pub(super) struct Frame {
    pub function: u32,
    pub position: u32,
    pub locals: Slots,
}

#[derive(Encode, BorrowDecode)]
pub(super) enum Array<'a> {
    Owned { length: u32, stretches: List<(u64, &'a [u8])> },
    Constant(u32),
    Input(u32),
}

/// Stored like a `Vec`. bincode would allocate for the length that a `Vec` claims; this grows as items really come.
pub(super) struct List<T>(pub Vec<T>);

impl<T: Encode> Encode for List<T> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        self.0.encode(encoder)
    }
}

impl<'de, Context, T: BorrowDecode<'de, Context>> BorrowDecode<'de, Context> for List<T> {
    fn borrow_decode<D: BorrowDecoder<'de, Context = Context>>(decoder: &mut D) -> Result<Self, DecodeError> {
        (0..u64::borrow_decode(decoder)?).map(|_| T::borrow_decode(decoder)).collect::<Result<_, _>>().map(List)
    }
}

/// The error is the size that the host has no memory for.
pub(super) fn seal(identity: Identity, progress: Progress, state: &StoredState<'_>) -> Result<Vec<u8>, usize> {
    let Progress { steps, values, output_bytes } = progress;
    let header = Header { job: identity.job, microtask: identity.microtask, steps, values, output_bytes };
    let mut counter = SizeWriter::default();
    bincode::encode_into_writer((&header, state), &mut counter, CONFIG).expect("counting does not fail");
    let (mut bytes, size) = (Vec::new(), PREFIX_BYTES + counter.bytes_written + CHECKSUM_BYTES);
    bytes.try_reserve_exact(size).map_err(|_| size)?;
    bytes.extend([MAGIC, SNAPSHOT_VERSION.to_le_bytes()].as_flattened());
    bincode::encode_into_std_write((header, state), &mut bytes, CONFIG).expect("writing to a Vec does not fail");
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(super) fn open(bytes: &[u8]) -> Result<(Identity, Progress), SnapshotError> {
    let rest = bytes.strip_prefix(&MAGIC).ok_or(SnapshotError::NotASnapshot)?;
    let (version, rest) = rest.split_first_chunk().ok_or(SnapshotError::Damaged)?;
    let version = u32::from_le_bytes(*version);
    if version != SNAPSHOT_VERSION {
        return Err(SnapshotError::UnknownVersion(version));
    }
    let (body, checksum) = rest.split_last_chunk().ok_or(SnapshotError::Damaged)?;
    if crc32fast::hash(&bytes[..bytes.len() - CHECKSUM_BYTES]).to_le_bytes() != *checksum {
        return Err(SnapshotError::Damaged);
    }
    let (Header { job, microtask, steps, values, output_bytes }, _) =
        bincode::borrow_decode_from_slice(body, CONFIG).map_err(|_| MALFORMED)?;
    Ok((Identity { job, microtask }, Progress { steps, values, output_bytes }))
}

/// The state in bytes that [`open`] has accepted.
pub(super) fn state(bytes: &[u8]) -> Result<StoredState<'_>, SnapshotError> {
    let body = &bytes[PREFIX_BYTES..bytes.len() - CHECKSUM_BYTES];
    match bincode::borrow_decode_from_slice::<(Header, StoredState<'_>), _>(body, CONFIG) {
        Ok(((_, state), used)) if used == body.len() => Ok(state),
        _ => Err(MALFORMED),
    }
}
