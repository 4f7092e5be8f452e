//! Servers made from the files in `deploy/` and the recipes in the manual, as an administrator would.

use std::fs;

use async_nats::ConnectOptions;

use super::client::Client;
use super::rig::Rig;
use crate::support::{Folder, ROOT};

const USERS: [&str; 10] = [
    "open-provider",
    "open-gateway",
    "open-consumer",
    "open-caller",
    "open-site",
    "alice",
    "lab-provider",
    "lab-consumer",
    "lab-caller",
    "lab-site",
];

const PICK: &str = ">>int[] xs;\n<<xs[rangeLowerBound];\n";

/// A job whose input goes through the store.
pub const STORED: &str = "xs=@xs.npy --range 0..100";

/// A file of `deploy/`, for use in a scratch folder.
pub fn shipped(name: &str) -> String {
    in_scratch_folder(&fs::read_to_string(format!("{ROOT}/deploy/{name}")).unwrap())
}

/// The block of the manual that starts with this comment, for use in a scratch folder.
pub fn documented(comment: &str) -> String {
    let manual = fs::read_to_string(format!("{ROOT}/docs/many-machines.md")).unwrap();
    let block = &manual[manual.find(&format!("# {comment}")).unwrap()..];
    in_scratch_folder(block.split_once("```").unwrap().0)
}

fn in_scratch_folder(text: &str) -> String {
    text.replace("/etc/nats/", "").replace("/var/lib/nats", "store")
}

/// A folder with a job, the passwords, and a credentials file by the name of each user.
pub fn folder() -> Folder {
    let folder = Folder::with_program(PICK);
    let header = format!("{:117}\n", "{'descr': '<i4', 'fortran_order': False, 'shape': (3000000,), }");
    folder.write("xs.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &vec![7; 12_000_000]].concat());
    let line = |user: &str| format!("{}: \"{user}-secret\"\n", user.to_uppercase().replace('-', "_"));
    folder.write("passwords.conf", USERS.map(line).concat());
    USERS.iter().for_each(|user| folder.write(user, format!("{user}:{user}-secret\n")));
    folder
}

/// The same, with the manual's certificates for these addresses.
pub fn certified_folder(addresses: &[&str]) -> Folder {
    let (folder, names) = (folder(), addresses.join(",IP:"));
    folder.shell(&format!("set -e\n{}", documented("An authority").replace("192.0.2.1", &names))).ok();
    folder
}

/// The same, with the certificates of another folder.
pub fn folder_like(other: &Folder) -> Folder {
    let folder = folder();
    for name in ["ca.pem", "server.pem", "server.key"] {
        folder.write(name, other.bytes(name));
    }
    folder
}

/// The server as it is shipped, with these lines added.
pub fn deployed_in(folder: Folder, added: &str) -> Rig {
    folder.write("server.conf", shipped("nats-server.conf") + added);
    Rig::with(folder, "-c server.conf")
}

pub fn deployed() -> Rig {
    deployed_in(certified_folder(&["127.0.0.1"]), "")
}

/// The options of a command for this user.
pub fn user(name: &str) -> String {
    format!("--creds {name} --tls-ca ca.pem")
}

pub fn client(rig: &Rig, name: &str, inbox: &str) -> Client {
    let options = ConnectOptions::with_user_and_password(name.into(), format!("{name}-secret"));
    Client::with(rig, options.add_root_certificates(rig.folder.path("ca.pem")).custom_inbox_prefix(inbox))
}
