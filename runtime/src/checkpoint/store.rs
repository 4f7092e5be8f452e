//! A file of three byte streams that changes by atomic commits: a fixed job, growing output, and a state that each
//! commit replaces.
//!
//! New bytes go only where the last commit needs none. They reach the disk before the header that points at them, and
//! the header before the space that it frees is used again. Later output fills the holes that old states leave, so
//! the file holds two states at most, and nothing is ever moved.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use super::error::Error;
use super::format::{HEADER_BYTES, Header, Index};
use super::space::{self, Extent, FreeSpace, PIECE, Stream, Writer};

/// Where the writer of a job or a state puts its bytes.
pub(super) type Buffered<'a> = BufWriter<Writer<'a>>;

/// The job's bytes and the state's.
pub(super) type Loaded = [Vec<u8>; 2];

#[derive(Debug)]
pub(super) struct Store {
    pub file: File,
    header: Header,
    committed: Index,
    /// The committed output and what has been written since.
    output: Stream,
    /// Output that waits to be written.
    waiting: Vec<u8>,
    space: FreeSpace,
    /// A write has failed, so `output` may lack bytes and must never be committed.
    broken: bool,
}

impl Store {
    /// Writes the job to an empty file, which is a checkpoint from the first commit on.
    pub fn create(
        file: File,
        version: u32,
        job: impl FnOnce(&mut Buffered<'_>) -> io::Result<()>,
    ) -> io::Result<Store> {
        let mut space = FreeSpace { holes: [].into(), end: HEADER_BYTES as u64 };
        let committed = Index { job: write_stream(&file, &mut space, job)?, ..Index::default() };
        Ok(Store::new(file, Header { version, ..Header::default() }, committed, space))
    }

    /// Checks the whole file, and reads the job and the state.
    pub fn open(file: File) -> Result<(Store, Loaded), Error> {
        let (header, index, space, loaded) = check(&mut &file)?;
        Ok((Store::new(file, header, index, space), loaded))
    }

    fn new(file: File, header: Header, committed: Index, space: FreeSpace) -> Store {
        Store { file, header, output: committed.output.clone(), committed, waiting: Vec::new(), space, broken: false }
    }

    pub fn committed_output(&self) -> &Stream {
        &self.committed.output
    }

    pub fn has_new_output(&self) -> bool {
        !self.waiting.is_empty() || self.output != self.committed.output
    }

    /// Adds to the output. It counts from the next commit on.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.waiting.len() + bytes.len() <= PIECE {
            self.waiting.extend_from_slice(bytes);
            return Ok(());
        }
        self.change(|store| store.write_output(bytes))
    }

    /// Replaces the state and takes in the output so far: both, or neither.
    pub fn commit(&mut self, state: impl FnOnce(&mut Buffered<'_>) -> io::Result<()>) -> io::Result<()> {
        self.change(|store| {
            store.write_output(&[])?;
            let state = write_stream(&store.file, &mut store.space, state)?;
            let index = Index { job: store.committed.job.clone(), output: store.output.clone(), state };
            let bytes = index.to_bytes();
            let place = store.space.take_whole(bytes.len() as u64);
            space::write_at(&store.file, place.start, &bytes)?;
            store.file.sync_data()?;
            let (version, index_checksum) = (store.header.version, crc32fast::hash(&bytes));
            store.write_header(Header { version, index: place, index_checksum, seal: None })?;
            store.committed = index;
            store.file.sync_data()?;
            store.release()
        })
    }

    /// Drops what is not committed, and seals the file. A later change breaks the seal first.
    pub fn seal(&mut self) -> io::Result<()> {
        if self.header.seal.is_some() {
            return Ok(());
        }
        self.release()?;
        self.file.sync_data()?;
        let seal = Some(holes(&self.space).sum(&self.file)?);
        self.write_header(Header { seal, ..self.header.clone() })
    }

    fn change(&mut self, write: impl FnOnce(&mut Store) -> io::Result<()>) -> io::Result<()> {
        if std::mem::replace(&mut self.broken, true) {
            return Err(io::Error::other("an earlier write has failed"));
        }
        if self.header.seal.is_some() {
            self.write_header(Header { seal: None, ..self.header.clone() })?;
            self.file.sync_data()?;
        }
        write(self)?;
        self.broken = false;
        Ok(())
    }

    fn write_output(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut writer = Writer { file: &self.file, space: &mut self.space, stream: &mut self.output };
        writer.write_all(&self.waiting)?;
        self.waiting.clear();
        writer.write_all(bytes)
    }

    fn write_header(&mut self, header: Header) -> io::Result<()> {
        space::write_at(&self.file, 0, &header.to_bytes())?;
        self.header = header;
        Ok(())
    }

    /// Frees all that the last commit does not need.
    fn release(&mut self) -> io::Result<()> {
        self.space = free_space(&self.header.index, &self.committed).expect("a commit's extents lie apart");
        self.output = self.committed.output.clone();
        self.waiting.clear();
        self.file.set_len(self.space.end)
    }
}

/// Checks all the bytes of a checkpoint.
pub(super) fn check(file: &mut (impl Read + Seek)) -> Result<(Header, Index, FreeSpace, Loaded), Error> {
    let header = read_header(&mut *file)?;
    let length = file.seek(io::SeekFrom::End(0)).map_err(Error::Read)?;
    if header.index.end > length {
        return Err(Error::Truncated);
    }
    let place = Stream { extents: vec![header.index.clone()], checksum: header.index_checksum };
    let index = Index::from_bytes(&load(&mut *file, &place, "index")?).ok_or(Error::Damaged("index"))?;
    let space = free_space(&header.index, &index).ok_or(Error::Damaged("index"))?;
    if space.end > length {
        return Err(Error::Truncated);
    }
    if let Some(checksum) = header.seal
        && (space.end < length || holes(&space).sum(&mut *file).map_err(Error::Read)? != checksum)
    {
        return Err(Error::Damaged("unused space"));
    }
    if index.output.sum(&mut *file).map_err(Error::Read)? != index.output.checksum {
        return Err(Error::Damaged("output"));
    }
    let loaded = [load(&mut *file, &index.job, "job")?, load(&mut *file, &index.state, "state")?];
    Ok((header, index, space, loaded))
}

pub(super) fn read_header(mut file: impl Read + Seek) -> Result<Header, Error> {
    let mut bytes = Vec::with_capacity(HEADER_BYTES);
    file.rewind().and_then(|()| file.take(HEADER_BYTES as u64).read_to_end(&mut bytes)).map_err(Error::Read)?;
    Header::from_bytes(&bytes)
}

fn free_space(place_of_index: &Extent, index: &Index) -> Option<FreeSpace> {
    let streams = index.streams().into_iter().flat_map(|stream| stream.extents.iter().cloned());
    FreeSpace::around([0..HEADER_BYTES as u64, place_of_index.clone()].into_iter().chain(streams))
}

fn holes(space: &FreeSpace) -> Stream {
    Stream { extents: space.holes.iter().cloned().collect(), checksum: 0 }
}

fn write_stream(
    file: &File,
    space: &mut FreeSpace,
    write: impl FnOnce(&mut Buffered<'_>) -> io::Result<()>,
) -> io::Result<Stream> {
    let mut stream = Stream::default();
    let mut writer = BufWriter::with_capacity(PIECE, Writer { file, space, stream: &mut stream });
    write(&mut writer).and_then(|()| writer.flush())?;
    drop(writer);
    Ok(stream)
}

fn load(file: impl Read + Seek, stream: &Stream, part: &'static str) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    read_onto(&mut bytes, stream.reader(file), stream.len()).map_err(Error::Read)?;
    if crc32fast::hash(&bytes) == stream.checksum { Ok(bytes) } else { Err(Error::Damaged(part)) }
}

/// Reads `length` bytes, or fewer if no more come. A length that memory cannot hold is an error, not an abort.
pub(super) fn read_onto(bytes: &mut Vec<u8>, source: impl Read, length: u64) -> io::Result<()> {
    bytes.try_reserve_exact(usize::try_from(length).unwrap_or(usize::MAX))?;
    source.take(length).read_to_end(bytes).map(drop)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn new_store() -> Store {
        Store::create(tempfile::tempfile().unwrap(), 1, |writer| writer.write_all(b"job")).unwrap()
    }

    fn bytes_of(mut file: &File) -> Vec<u8> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
        bytes
    }

    /// The output and the state that a file with these bytes holds.
    fn contents(bytes: &[u8]) -> Result<(Vec<u8>, Vec<u8>), Error> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes).unwrap();
        let (store, [job, state]) = Store::open(file)?;
        assert_eq!(job, b"job");
        Ok((load(&store.file, store.committed_output(), "output")?, state))
    }

    fn sealed_file_with_holes() -> Vec<u8> {
        let mut store = new_store();
        for size in [90, 60, 200, 10] {
            store.append(b"output").unwrap();
            store.commit(|writer| writer.write_all(&vec![7; size])).unwrap();
        }
        store.seal().unwrap();
        assert!(!store.space.holes.is_empty());
        bytes_of(&store.file)
    }

    #[test]
    fn any_change_to_a_sealed_file_is_found() {
        let bytes = sealed_file_with_holes();
        assert_eq!(contents(&bytes).unwrap(), (b"output".repeat(4), vec![7; 10]));
        for index in 0..bytes.len() {
            let mut altered = bytes.clone();
            altered[index] ^= 1 << (index % 8);
            assert!(contents(&altered).is_err(), "altered at {index}");
        }
        for length in 4..bytes.len() {
            assert!(matches!(contents(&bytes[..length]), Err(Error::Truncated)), "cut at {length}");
        }
        assert!(contents(&[&bytes[..], b"\n"].concat()).is_err());
    }

    #[test]
    fn an_index_with_a_good_checksum_cannot_name_a_byte_twice() {
        let mut store = new_store();
        store.commit(|writer| writer.write_all(b"state")).unwrap();
        let forged = Index { output: store.committed.job.clone(), ..store.committed.clone() }.to_bytes();
        space::write_at(&store.file, 1000, &forged).unwrap();
        let index = 1000..1000 + forged.len() as u64;
        store.write_header(Header { version: 1, index, index_checksum: crc32fast::hash(&forged), seal: None }).unwrap();
        assert!(matches!(contents(&bytes_of(&store.file)), Err(Error::Damaged("index"))));
    }

    #[test]
    fn after_a_failed_commit_the_one_before_stands() {
        let mut store = new_store();
        store.commit(|writer| writer.write_all(b"good")).unwrap();
        store.append(b"lost").unwrap();
        let full =
            |writer: &mut Buffered<'_>| writer.write_all(&[1; 2 * PIECE]).and(Err(io::ErrorKind::StorageFull.into()));
        assert!(store.commit(full).is_err());
        assert!(store.commit(|writer| writer.write_all(b"late")).is_err());
        store.seal().unwrap();
        assert_eq!(contents(&bytes_of(&store.file)).unwrap(), (vec![], b"good".to_vec()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_commit_spoils_nothing_of_the_one_before_and_old_states_make_room(
            saves in prop::collection::vec((0..3000usize, 1..20_000usize, any::<bool>()), 1..25),
        ) {
            let mut store = new_store();
            store.commit(|writer| writer.write_all(b"start")).unwrap();
            let (mut output, mut state) = (Vec::new(), b"start".to_vec());
            for (round, (added, size, reopen)) in saves.into_iter().enumerate() {
                let (added, new_state) = (vec![round as u8; added], vec![!round as u8; size]);
                let before = bytes_of(&store.file);
                let old_header = Header { seal: None, ..store.header.clone() }.to_bytes();
                store.append(&added).unwrap();
                store.commit(|writer| writer.write_all(&new_state)).unwrap();

                // The file as a kill just before the new header would have left it.
                let mut killed = bytes_of(&store.file);
                killed.extend(before.get(killed.len()..).unwrap_or_default());
                killed[..HEADER_BYTES].copy_from_slice(&old_header);
                prop_assert_eq!(contents(&killed).unwrap(), (output.clone(), state));

                output.extend(added);
                state = new_state;
                if reopen {
                    store.seal().unwrap();
                    store = Store::open(store.file).unwrap().0;
                }
                let bytes = bytes_of(&store.file);
                prop_assert_eq!(contents(&bytes).unwrap(), (output.clone(), state.clone()));
                prop_assert!(bytes.len() < output.len() + 2 * 20_000 + 4000);
            }
        }
    }
}
