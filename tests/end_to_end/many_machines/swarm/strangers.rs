//! Those without the key get nothing, and do no harm.

use std::os::unix::fs::PermissionsExt;

use super::super::rig::{CHURN, count};
use super::office::{Office, address, names};
use crate::support::{Folder, wait_for};

/// Writes every packet of this machine to a file.
const CAPTURE: &str = "
import socket, sys
packets = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
packets.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
file = open(sys.argv[1], 'wb', buffering=0)
print('ready', file=sys.stderr, flush=True)
while True:
    file.write(packets.recv(1 << 17))
";

/// Sends garbage and echoes to an address, notes the most that has come back, and then holds a thousand idle connections.
const PESTER: &str = "
import contextlib, os, resource, socket, sys, time
host, port = sys.argv[1].split(':')
most = 0
for round in range(40):
    with socket.create_connection((host, port)) as stranger, contextlib.suppress(ConnectionError):
        if round % 2:
            stranger.sendall(os.urandom(1 << 16))
        received = 0
        while data := stranger.recv(1 << 16):
            received += len(data)
            most = max(most, received)
            assert received <= 32 or round % 2 == 0, 'plain garbage has got more than a greeting'
            # Its own bytes pass for a greeting, but not for a handshake.
            stranger.sendall(data if received <= 32 else b'')
            if received >= 32:
                stranger.sendall(os.urandom(1 << 17))
resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
idle = [socket.create_connection((host, port)) for _ in range(1000)]
# One write, as the test reads the line as soon as it sees its first word.
print(f'ready after {most} bytes\\n', end='', file=sys.stderr, flush=True)
time.sleep(3600)
";

#[test]
fn a_key_is_made_once_for_its_owner_alone_and_never_shown() {
    let folder = Folder::with_program("<<1;");
    let made = folder.shell("umask 0; cmmc swarm new a.key; cmmc swarm new b.key");
    let key = folder.text("a.key");
    let word = key.lines().last().unwrap();
    assert!(made.status == 0 && !format!("{made:?}").contains(&word[20..]) && key != folder.text("b.key"));
    assert_eq!(folder.path("a.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    folder.write("cut.key", &key[..key.len() - 3]);
    let commands = [
        "swarm new a.key",
        "swarm new none/a.key",
        "run p.cmm --swarm cut.key",
        "run p.cmm --swarm missing.key",
        "run p.cmm --swarm a.key -o a.key",
        "run p.cmm --swarm a.key --peer lab",
        "run p.cmm --peer lab:4711",
        "provide --swarm a.key --listen lab",
        "status",
    ];
    insta::assert_snapshot!(folder.transcript(&commands));
    let mistaken = folder.cmmc(&format!("status --swarm {word}"));
    assert!(mistaken.status == 2 && !mistaken.err.contains(&word[20..]), "{mistaken:?}");
    assert_eq!(folder.text("a.key"), key);
}

#[test]
fn another_key_gets_no_job_and_no_list_and_is_told_why() {
    let office = Office::new(CHURN);
    let [own, other] = [(); 2].map(|()| office.machine());
    // This key stands for every one that has been stored.
    office.folder.write("other.key", include_str!("../../../fixtures/swarm-1.key"));
    std::fs::set_permissions(office.folder.path("other.key"), PermissionsExt::from_mode(0o644)).unwrap();
    let mut stranger = other.provider("stranger", "--swarm other.key");
    let refusal = format!("{} has another key", address(&stranger));
    assert!(stranger.log().contains("other users can read the swarm's key"));
    own.cmmc("status").fails(4, &refusal);
    own.cmmc("submit p.cmm").fails(4, &refusal);
    own.job(&format!("n=5 --runs 9 --peer {}", address(&stranger))).finish().fails(4, &refusal);

    let mut job = own.job("n=5 --runs 9");
    job.await_text(&refusal);
    let status = other.await_status("--swarm other.key", |status| names(status) == ["stranger"]);
    assert!(status["jobs"].as_array().unwrap().is_empty());
    let member = own.provider("member", "");
    let ended = job.finish();
    assert!(count(&ended, "provider member") == 9 && !ended.err.contains("provider stranger"), "{}", ended.err);
    stranger.await_text(&format!("{} has another key", address(&member)));
}

#[test]
fn a_capture_shows_nothing_of_a_job_though_that_of_a_plain_server_does() {
    let office = Office::new(">>char[] secret;\n<<secret;\n");
    let [own, other] = [(); 2].map(|()| office.machine());
    let _server = other.serve("nats-server", &[]);
    let server = format!("--server {}", other.ip);
    let _provider = other.provider("NameOfProvider", &format!("--swarm office.key {server}"));
    let key = office.folder.text("office.key");
    let secrets = ["TopSecretInput", "NameOfProvider", "p.cmm", &key.trim_end()[key.len() - 33..]];
    for (network, expected) in [("", [false; 4]), (server.as_str(), [true, true, true, false])] {
        let _capture = own.serve("python3", &["-c", CAPTURE, "packets"]);
        assert_eq!(
            own.job(&format!("secret=TopSecretInput --keep-data false {network}")).finish().ok().trim(),
            "TopSecretInput"
        );
        own.shell(&format!(
            "python3 -c \"import socket; socket.socket(2, 2).sendto(b'EndOfCapture', ('{}', 9))\"",
            other.ip
        ));
        let captured = || String::from_utf8_lossy(&office.folder.bytes("packets")).into_owned();
        let packets = wait_for("the capture", || Some(captured()).filter(|packets| packets.contains("EndOfCapture")));
        assert_eq!(secrets.map(|secret| packets.contains(secret)), expected, "{network}");
    }
}

#[test]
fn garbage_and_a_thousand_idle_connections_leave_a_provider_serving_within_its_memory() {
    let office = Office::new(CHURN);
    let [own, other] = [(); 2].map(|()| office.machine());
    let provider = other.provider("a", "");
    let resident_kilobytes = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", provider.id())).unwrap();
        status.split_once("RssAnon:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    let before = resident_kilobytes();
    let pester = own.serve("python3", &["-c", PESTER, &address(&provider)]);
    // A stranger gets a nonce and a greeting. Once in some 50,000 echoes its garbage has the form of Noise's first message
    // too, and then it gets the second, under the swarm's key.
    assert!(["ready after 32 bytes\n", "ready after 234 bytes\n"].contains(&&*pester.log()), "{}", pester.log());
    let files = std::fs::read_dir(format!("/proc/{}/fd", provider.id())).unwrap().count();
    assert!(files < 300 && resident_kilobytes() < before + 8000, "{files}, {before}, {}", resident_kilobytes());
    office.assert_as_local(&own.job("n=1000 --runs 50").finish(), "n=1000 --runs 50");
}

#[test]
fn a_key_in_the_wrong_place_is_not_repeated() {
    let office = Office::new("");
    let (own, file) = (office.machine(), std::fs::read_to_string(office.folder.path("office.key")).unwrap());
    let key = file.lines().last().unwrap();
    let digits = &key[key.len() - 64..];
    office.folder.write("bare.key", key);
    office.folder.write("edited.key", format!("  {}", key.to_uppercase()));
    office.folder.write("marked.key", format!("\u{feff}{key}"));
    let as_programs = ["run bare.key", "fmt office.key", "check edited.key", "check marked.key"].map(String::from);
    let as_arguments = [("swarm", digits), ("peer", key), ("peer", &key[2..])];
    for words in as_arguments.map(|(flag, value)| format!("status --{flag} {value}")).into_iter().chain(as_programs) {
        let ended = own.cmmc(&words);
        assert!(ended.status != 0 && !ended.err.to_lowercase().contains(&digits[40..]), "{}", ended.err);
    }
}
