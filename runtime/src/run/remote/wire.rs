//! What a foreman and an outpost tell each other, and its bytes. These are never stored: both sides agree on a
//! protocol before they exchange any.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use cmm_vm::snapshot::Snapshot;

use super::leg::Leg;
use crate::Job;
use crate::run::hub::{Command, Report};
use crate::scheduler::{Begun, Bookmark, Intake, Piece, Place, Throttle};
use crate::wire::{DecodeError, Reader, Writer, require};

const INTAKES: [Intake; 3] = [Intake::All, Intake::Small, Intake::Large];
const UNKNOWN: DecodeError = DecodeError::Malformed("a message of an unknown kind");

/// How an outpost is to work.
#[derive(Clone, Copy, Debug)]
pub(super) struct Manner {
    /// Whether it runs [legs](Leg) in place of commands.
    pub in_legs: bool,
    /// It has crashed before, perhaps for lack of memory, so it uses one thread and makes no snapshots unasked.
    pub wary: bool,
    pub snapshot_every: Option<Duration>,
}

pub(super) enum Order<'a> {
    /// Drop all seats, and open new ones for this round, whose input is `fed`.
    Round {
        round: u64,
        fed: &'a [u8],
        manner: Manner,
    },
    Command {
        seat: u64,
        command: Command,
    },
    /// Drop the seat's leg, and run this one.
    Leg {
        seat: u64,
        leg: Option<Leg>,
    },
}

/// What an outpost says. `R` is a report, or bytes that have still to be read as one.
pub(super) enum News<R> {
    Joined {
        seat: u64,
        pool: u32,
        wide: bool,
        intake: Intake,
    },
    Report {
        seat: u64,
        steps: u64,
        busy: Duration,
        report: R,
    },
    /// The seat is still at work on its leg.
    Striding {
        seat: u64,
    },
    Verdict {
        seat: u64,
        case: u64,
        steps: u64,
        busy: Duration,
        report: R,
    },
    Left {
        seat: u64,
    },
    /// All seats are about to hand their work back.
    Leaving,
    OutOfMemory {
        microtask: u64,
    },
    /// It cannot go on with the job.
    Failed(String),
    Warning(String),
}

/// News of one round, on its way from an outpost. It is written straight to where it goes, as it can be large.
pub struct Parcel {
    pub(super) round: u64,
    pub(super) news: News<Report>,
}

impl<'a> Order<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write(&mut Writer::unversioned(&mut bytes)).expect("writing to a Vec does not fail");
        bytes
    }

    fn write(&self, writer: &mut Writer<'_>) -> io::Result<()> {
        match self {
            Order::Round { round, fed, manner } => {
                writer.put((0_u8, round, fed, manner.in_legs, manner.wary, manner.snapshot_every.map(nanoseconds)))
            }
            Order::Leg { seat, leg: None } => writer.put((1_u8, seat)),
            Order::Leg { seat, leg: Some(leg) } => {
                writer.put((2_u8, seat, leg.case, leg.allowance))?;
                write_work(writer, &leg.span, &leg.begun)
            }
            Order::Command { seat, command } => match command {
                Command::Run { span, begun } => writer.put((3_u8, seat)).and_then(|()| write_work(writer, span, begun)),
                Command::Shed { keep } => writer.put((4_u8, seat, keep)),
                Command::Evacuate => writer.put((5_u8, seat)),
                Command::Snapshot => writer.put((6_u8, seat)),
                Command::Cancel(from) => writer.put((7_u8, seat, from)),
                Command::Throttle(Throttle::Open) => writer.put((8_u8, seat)),
                Command::Throttle(Throttle::Only(lowest)) => writer.put((9_u8, seat, lowest)),
                Command::Throttle(Throttle::Closed) => writer.put((10_u8, seat)),
                Command::Dismiss => writer.put((11_u8, seat)),
            },
        }
    }

    /// Reads an order for this round of a job.
    pub fn read(bytes: &'a [u8], job: &Job) -> Result<Order<'a>, DecodeError> {
        let reader = &mut Reader::unversioned(bytes);
        let (tag, seat): (u8, u64) = reader.get()?;
        let command = match tag {
            0 => {
                let (fed, in_legs, wary, every): (_, _, _, Option<u64>) = reader.get()?;
                let manner = Manner { in_legs, wary, snapshot_every: every.map(Duration::from_nanos) };
                return Ok(Order::Round { round: seat, fed, manner });
            }
            1 => return Ok(Order::Leg { seat, leg: None }),
            2 => {
                let ((case, allowance), (span, begun)) = (reader.get()?, read_work(reader, job)?);
                return Ok(Order::Leg { seat, leg: Some(Leg { case, span, begun, allowance }) });
            }
            3 => read_work(reader, job).map(|(span, begun)| Command::Run { span, begun })?,
            4 => Command::Shed { keep: reader.get()? },
            5 => Command::Evacuate,
            6 => Command::Snapshot,
            7 => Command::Cancel(reader.get::<u64>()?.max(1)),
            8 => Command::Throttle(Throttle::Open),
            9 => Command::Throttle(Throttle::Only(reader.get()?)),
            10 => Command::Throttle(Throttle::Closed),
            11 => Command::Dismiss,
            _ => return Err(UNKNOWN),
        };
        Ok(Order::Command { seat, command })
    }
}

fn write_work(writer: &mut Writer<'_>, span: &Range<u64>, begun: &[Begun<Snapshot>]) -> io::Result<()> {
    writer.put((span.start, span.end))?;
    writer.list(begun, |writer, begun| {
        writer.put(begun.received.pair())?;
        writer.list(&begun.bookmark, Bookmark::write)
    })
}

fn read_work(reader: &mut Reader<'_>, job: &Job) -> Result<(Range<u64>, Vec<Begun<Snapshot>>), DecodeError> {
    let span = read_range(reader)?;
    require(job.span().start <= span.start && span.start < span.end && span.end <= job.span().end, "no such span")?;
    let mut rest = span.clone();
    let begun = reader.list(|reader| {
        let (received, bookmark) = (Place::read(reader)?, reader.list(|reader| Bookmark::read(reader, job))?.pop());
        let starts = bookmark.as_ref().map_or(received, |bookmark| bookmark.place);
        let fits = rest.contains(&received.microtask) && starts.microtask == received.microtask && starts <= received;
        require(fits, "a begun microtask does not fit its span")?;
        rest.start = received.microtask + 1;
        Ok(Begun { received, bookmark })
    })?;
    Ok((span, begun))
}

impl Parcel {
    /// How many bytes [`Parcel::write_to`] writes.
    pub fn size(&self) -> u64 {
        let mut counter = Counter(0);
        self.write_to(&mut counter).expect("counting does not fail");
        counter.0
    }

    /// Writes the bytes for [`Foreman::receive`](super::Foreman::receive).
    pub fn write_to(&self, target: &mut dyn Write) -> io::Result<()> {
        let writer = &mut Writer::unversioned(target);
        writer.put(self.round)?;
        match &self.news {
            News::Joined { seat, pool, wide, intake } => writer.put((0_u8, seat, pool, wide, *intake as u8)),
            News::Report { seat, steps, busy, report } => {
                writer.put((1_u8, seat, steps, nanoseconds(*busy))).and_then(|()| write_report(writer, report))
            }
            News::Striding { seat } => writer.put((2_u8, seat)),
            News::Verdict { seat, case, steps, busy, report } => {
                writer.put((3_u8, seat, case, steps, nanoseconds(*busy))).and_then(|()| write_report(writer, report))
            }
            News::Left { seat } => writer.put((4_u8, seat)),
            News::Leaving => writer.put(5_u8),
            News::OutOfMemory { microtask } => writer.put((6_u8, microtask)),
            News::Failed(cause) => writer.put((7_u8, cause)),
            News::Warning(text) => writer.put((8_u8, text)),
        }
    }
}

/// Reads a parcel's round and news. A report is left as bytes, as only the job in that round can read it.
pub(super) fn read_news(bytes: &[u8]) -> Result<(u64, News<&[u8]>), DecodeError> {
    let mut reader = Reader::unversioned(bytes);
    let (round, tag): (u64, u8) = reader.get()?;
    let news = match tag {
        0 => News::Joined {
            seat: reader.get()?,
            pool: reader.get()?,
            wide: reader.get()?,
            intake: reader.choice(&INTAKES)?,
        },
        1 => {
            let (seat, steps, busy) = reader.get()?;
            News::Report { seat, steps, busy: Duration::from_nanos(busy), report: reader.rest() }
        }
        2 => News::Striding { seat: reader.get()? },
        3 => {
            let (seat, case, steps, busy) = reader.get()?;
            News::Verdict { seat, case, steps, busy: Duration::from_nanos(busy), report: reader.rest() }
        }
        4 => News::Left { seat: reader.get()? },
        5 => News::Leaving,
        6 => News::OutOfMemory { microtask: reader.get()? },
        7 => News::Failed(reader.get::<&str>()?.to_owned()),
        8 => News::Warning(reader.get::<&str>()?.to_owned()),
        _ => return Err(UNKNOWN),
    };
    Ok((round, news))
}

/// Writes what a report has achieved, without its number and its cost.
pub(super) fn write_report(writer: &mut Writer<'_>, report: &Report) -> io::Result<()> {
    writer.put((report.failed, report.snapshotted, report.room))?;
    writer.list(&report.pieces, Piece::write)?;
    writer.list(&report.bookmarks, Bookmark::write)?;
    writer.list(&report.returned, |writer, range| writer.put((range.start, range.end)))?;
    writer.list(&report.too_large, Writer::put)
}

pub(super) fn read_report(bytes: &[u8], job: &Job) -> Result<Report, DecodeError> {
    let mut reader = Reader::unversioned(bytes);
    let (failed, snapshotted, room) = reader.get()?;
    let report = Report {
        failed,
        snapshotted,
        room,
        pieces: reader.list(|reader| Piece::read(reader, job))?,
        bookmarks: reader.list(|reader| Bookmark::read(reader, job))?,
        returned: reader.list(read_range)?,
        too_large: reader.list(Reader::get)?,
        ..Report::default()
    };
    reader.finish().map(|()| report)
}

fn read_range(reader: &mut Reader<'_>) -> Result<Range<u64>, DecodeError> {
    reader.get().map(|(start, end)| start..end)
}

fn nanoseconds(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

struct Counter(u64);

impl Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
