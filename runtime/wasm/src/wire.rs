//! The bytes of requests and replies. Numbers are little-endian, and counts of steps are `f64`, as JavaScript's numbers are.
//! `js/wire.js` is the other end.

use bytes::{Buf, BufMut};

/// The first byte of a request. Only the last two have a reply.
pub(crate) enum Request {
    Load,
    Round,
    Run,
    Save,
}

/// The first byte of a reply.
const DONE: u8 = 0;
const OUT_OF_MEMORY: u8 = 1;
const FAILED: u8 = 2;

/// JavaScript counts exactly up to here, and no engine gets so far between two requests.
pub(crate) const MAX_COUNT: u64 = 1 << 52;

/// Why a reply is of no use.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplyError {
    /// The engine has no memory for the job's inputs, or for what it was to send.
    #[error("it is out of memory")]
    OutOfMemory,
    /// The engine says that it cannot run the program. The text is its own, cut short.
    #[error("its engine has failed: {0}")]
    Failed(String),
    /// No honest engine sends that.
    #[error("it has sent what makes no sense ({0})")]
    Malformed(&'static str),
}

pub(crate) fn require(condition: bool, cause: &'static str) -> Result<(), ReplyError> {
    if condition { Ok(()) } else { Err(ReplyError::Malformed(cause)) }
}

pub(crate) trait WriteRequest: BufMut {
    fn put_count(&mut self, count: u64) {
        self.put_f64_le(count.min(MAX_COUNT) as f64);
    }

    fn put_sized(&mut self, bytes: &[u8]) {
        self.put_u32_le(bytes.len() as u32);
        self.put_slice(bytes);
    }
}

impl WriteRequest for Vec<u8> {}

const CUT_SHORT: ReplyError = ReplyError::Malformed("a reply is cut short");

pub(crate) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    /// Reads on after the first byte of a reply, unless that tells of a failure.
    pub fn open(reply: &'a [u8]) -> Result<Reader<'a>, ReplyError> {
        let mut reader = Reader(reply);
        match reader.byte()? {
            DONE => Ok(reader),
            OUT_OF_MEMORY => Err(ReplyError::OutOfMemory),
            FAILED => Err(ReplyError::Failed(String::from_utf8_lossy(reader.sized()?).chars().take(200).collect())),
            _ => Err(ReplyError::Malformed("a reply of an unknown kind")),
        }
    }

    pub fn byte(&mut self) -> Result<u8, ReplyError> {
        self.0.try_get_u8().map_err(|_| CUT_SHORT)
    }

    pub fn word(&mut self) -> Result<u32, ReplyError> {
        self.0.try_get_u32_le().map_err(|_| CUT_SHORT)
    }

    pub fn bits(&mut self) -> Result<u64, ReplyError> {
        self.0.try_get_u64_le().map_err(|_| CUT_SHORT)
    }

    /// A whole number that an `f64` holds exactly.
    pub fn integer(&mut self) -> Result<i64, ReplyError> {
        let number = f64::from_bits(self.bits()?);
        require(number.fract() == 0.0 && number.abs() <= 2_f64.powi(53), "a number is not whole")?;
        Ok(number as i64)
    }

    pub fn count(&mut self) -> Result<u64, ReplyError> {
        self.integer()?.try_into().map_err(|_| ReplyError::Malformed("a count is negative"))
    }

    pub fn take(&mut self, size: usize) -> Result<&'a [u8], ReplyError> {
        self.0.split_off(..size).ok_or(CUT_SHORT)
    }

    pub fn sized(&mut self) -> Result<&'a [u8], ReplyError> {
        let size = self.word()?;
        self.take(size as usize)
    }

    pub fn finish(self) -> Result<(), ReplyError> {
        require(self.0.is_empty(), "bytes follow a reply's end")
    }
}
