//! Submitted modules. Several providers keep each in a folder, so it outlasts any one of them, and a restart of all.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::pin::pin;

use bytes::Bytes;
use cmm_protocol::discovery::Opening;
use cmm_protocol::parts::PartId;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use libp2p::PeerId;
use libp2p::kad::KBucketKey;

use super::Node;
use super::key::SwarmKey;
use super::wire::{CHUNK_BYTES, Wire};
use crate::error::Error;
use crate::module_id::{MAX_MODULE_BYTES, ModuleId};

/// So many members are given a module.
const HOLDERS: usize = 5;

/// A holder confirms each chunk, and so many may be on their way. So a slow line never seems to stand still.
const WINDOW: usize = 4;

/// A provider refuses modules once it holds so many bytes of them for one swarm.
const MAX_FOLDER_BYTES: u64 = 2 * MAX_MODULE_BYTES;

/// Where a provider keeps one swarm's modules, if its user has a folder for data.
#[derive(Clone)]
pub(super) struct ModuleFolder(Option<PathBuf>);

impl ModuleFolder {
    pub fn of(key: &SwarmKey) -> ModuleFolder {
        let name = blake3::Hash::from(key.derive("cmm swarm 1: folder of modules")).to_hex();
        ModuleFolder(dirs::data_local_dir().map(|folder| folder.join("cmm").join("modules").join(&name[..16])))
    }

    /// The module's file and its size, if that is here and whole.
    fn open(&self, id: ModuleId) -> Option<(File, u64)> {
        let path = self.0.as_ref()?.join(format!("{id}.cmb"));
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(File::open(&path).ok()?).ok()?;
        (hasher.finalize() == id.0).then_some((File::open(path).ok()?, hasher.count()))
    }

    /// Answers [`Opening::GetModule`].
    pub async fn give(self, id: ModuleId, mut wire: Wire) -> Option<()> {
        let found = tokio::task::spawn_blocking(move || self.open(id)).await.ok()?;
        wire.send_json(&found.as_ref().map(|(_, size)| size)).await?;
        if let Some((mut file, _)) = found {
            let mut chunk = vec![0; CHUNK_BYTES];
            while let length @ 1.. = file.read(&mut chunk).ok()? {
                wire.send(Bytes::copy_from_slice(&chunk[..length])).await?;
            }
        }
        wire.close().await;
        Some(())
    }

    /// Answers [`Opening::PutModule`].
    pub async fn take(self, module: PartId, mut wire: Wire) -> Option<()> {
        let refusal = self.store(module, &mut wire).await.err().map(|error| error.to_string());
        wire.send_json(&refusal).await?;
        wire.close().await;
        Some(())
    }

    async fn store(&self, module: PartId, wire: &mut Wire) -> io::Result<()> {
        let folder = self.0.as_ref().ok_or_else(|| io::Error::other("its user has no home folder"))?;
        let in_folder = |error: io::Error| io::Error::other(format!("{}: {error}", folder.display()));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder).map_err(in_folder)?;
        let path = folder.join(format!("{}.cmb", ModuleId(module.hash.into())));
        let others = fs::read_dir(folder)?.flatten().filter(|entry| entry.path() != path);
        let held: u64 = others.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum();
        if held.saturating_add(module.size) > MAX_FOLDER_BYTES {
            let full = format!("it would hold over {} GiB; remove some modules there", MAX_FOLDER_BYTES >> 30);
            return Err(in_folder(io::Error::other(full)));
        }
        let (mut file, mut hasher) =
            (tempfile::NamedTempFile::new_in(folder).map_err(in_folder)?, blake3::Hasher::new());
        while hasher.count() < module.size {
            let chunk = wire.receive().await.ok_or(io::ErrorKind::UnexpectedEof)?;
            hasher.update(&chunk);
            file.write_all(&chunk).map_err(in_folder)?;
            wire.send(Bytes::new()).await;
        }
        if hasher.finalize() != module.hash {
            return Err(io::Error::other("the module does not match its id"));
        }
        let keep = move || file.as_file().sync_all().and_then(|()| Ok(file.persist(path).map(drop)?));
        tokio::task::spawn_blocking(keep).await?.map_err(in_folder)
    }
}

impl Node {
    /// Stores a module on the members that are nearest to its id. The result is a warning, if only one has it.
    pub async fn submit(&self, id: ModuleId, module: &[u8]) -> Result<Option<String>, Error> {
        let mut members: Vec<_> = self.search().collect().await;
        self.check_found()?;
        let key = KBucketKey::new(id.0.as_bytes().to_vec());
        members.sort_by_cached_key(|peer| key.distance(&KBucketKey::from(*peer)));
        let (mut members, mut holders, mut refusal) = (members.into_iter(), 0, None);
        while holders < HOLDERS && members.len() > 0 {
            let at_once = if module.len() > CHUNK_BYTES { 1 } else { HOLDERS - holders };
            let puts = members.by_ref().take(at_once).map(|peer| self.put_module(peer, id, module));
            for answer in join_all(puts).await {
                match answer {
                    Some(None) => holders += 1,
                    Some(Some(cause)) => refusal = Some(format!("{:.400}", cause.escape_debug().to_string())),
                    None => {}
                }
            }
        }
        match holders {
            0 => Err(Error::NotStored(refusal.unwrap_or_else(|| "none answers".into()))),
            1 => Ok(Some("only one member holds the module, so its id works only while that one runs".into())),
            _ => Ok(None),
        }
    }

    /// The answer is the member's reason, if it refuses.
    async fn put_module(&self, peer: PeerId, id: ModuleId, module: &[u8]) -> Option<Option<String>> {
        let opening = Opening::PutModule(PartId { hash: id.0.into(), size: module.len() as u64 });
        let mut wire = self.open(peer, Vec::new(), &opening).await?;
        let (mut chunks, mut room) = (module.chunks(CHUNK_BYTES), WINDOW);
        loop {
            for chunk in chunks.by_ref().take(room) {
                // A member that refuses has said why before it stops reading.
                wire.send(Bytes::copy_from_slice(chunk)).await;
            }
            match wire.receive().await? {
                answer if answer.is_empty() => room = 1,
                answer => return serde_json::from_slice(&answer).ok(),
            }
        }
    }

    /// The bytes that were submitted with this id. All members are asked, as those nearest to it change.
    pub async fn module(&self, id: ModuleId, max_bytes: u64) -> Result<Vec<u8>, Error> {
        if let Some((mut file, size)) = self.modules.as_ref().and_then(|folder| folder.open(id)) {
            let mut bytes = Vec::new();
            if size <= max_bytes && file.read_to_end(&mut bytes).is_ok() {
                return Ok(bytes);
            }
        }
        let ask = async |peer| {
            let mut wire = self.open(peer, Vec::new(), &Opening::GetModule(id.0.into())).await?;
            let size = wire.receive_json::<Option<u64>>().await??;
            (size <= max_bytes).then_some((wire, size))
        };
        let mut holders = pin!(self.search().map(ask).buffer_unordered(usize::MAX).flat_map(stream::iter));
        while let Some((mut wire, size)) = holders.next().await {
            let mut bytes = Vec::new();
            while (bytes.len() as u64) < size
                && let Some(chunk) = wire.receive().await
            {
                bytes.extend_from_slice(&chunk);
            }
            if blake3::hash(&bytes) == id.0 {
                return Ok(bytes);
            }
        }
        if self.modules.is_none() {
            self.check_found()?;
        }
        Err(Error::UnknownModule("the swarm", id))
    }
}
