//! The server and the systemd unit of `deploy/`.

use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;

use serde_json::json;

use super::rig::{HEEDLESS, Logged, after_devices};
use super::shipped::{STORED, client, deployed, shipped, user};
use crate::support::{CMMC, wait_for};

#[test]
fn the_shipped_rights_allow_all_that_each_role_needs() {
    let rig = deployed();
    let providers = [
        rig.provider("open", &user("open-provider")),
        rig.provider("alice", &user("alice")),
        rig.provider("lab", &(user("lab-provider") + " --zone lab")),
    ];
    for (how, names) in [
        (user("open-consumer") + " --replicas 2", &["alice", "open"][..]),
        (user("lab-consumer") + " --zone lab", &["lab"]),
        (user("lab-consumer"), &["lab"]),
    ] {
        let ended = rig.job(&format!("{STORED} {how}")).finish();
        rig.assert_as_local(&ended, STORED);
        let served = ended.err.lines().filter_map(|line| line.strip_prefix("provider ")?.split(':').next());
        assert_eq!(served.collect::<Vec<_>>(), names, "{}", ended.err);
    }
    for (consumer, caller, inbox) in [
        ("open-consumer", "open-caller", "_CALLER"),
        ("lab-consumer", "lab-consumer", "_INBOX"),
        ("lab-consumer", "lab-caller", "_CALLER"),
    ] {
        let id = rig.cmmc(&format!("submit p.cmm {}", user(consumer))).ok();
        let request = json!({"id": id.trim(), "inputs": {"xs": [4]}, "runs": 1});
        assert_eq!(client(&rig, caller, inbox).invoke(request)["output"], json!([4]));
    }
    assert_eq!(rig.status_table(&user("open-consumer"), 5).matches(" auto ").count(), 2);
    assert!(!rig.server().log().contains("Violation"), "{}", rig.server().log());
    providers.iter().for_each(|provider| assert_eq!(after_devices(&provider.log()), "ready\n"));
}

#[test]
fn the_shipped_rights_let_a_gateway_invoke_and_see_the_fleet() {
    let rig = deployed();
    let _provider = rig.provider("open", &user("open-provider"));
    let mut gateway = rig.start(&format!("gateway --http 0 {}", user("open-gateway")));
    gateway.await_text("ready\n");
    let log = gateway.log();
    let after = |start: &str| log.split_once(start).unwrap().1.split([' ', '\'', '\n']).next().unwrap();
    let (address, view) = after("fleet, open: http://").split_once('/').unwrap();
    let ask = |line: &str, body: &str| {
        let (mut stream, token, length) = (TcpStream::connect(address).unwrap(), after("Bearer "), body.len());
        let head = format!("Host: {address}\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}");
        write!(stream, "{line} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
        io::read_to_string(stream).unwrap()
    };
    assert!(ask("POST /invoke", r#"{"source": "<<42;"}"#).contains(r#"{"output":[42]"#));
    wait_for("the fleet", || ask(&format!("GET /{view}status"), "").contains(r#""name":"open""#).then_some(()));
    assert!(!rig.server().log().contains("Violation"), "{}", rig.server().log());
}

#[test]
fn the_shipped_rights_keep_roles_and_zones_apart() {
    let rig = deployed();
    for (words, name) in [
        ("run p.cmm xs=1 --runs 1", "open-provider"),
        ("run p.cmm xs=1 --runs 1", "open-caller"),
        ("run p.cmm xs=1 --runs 1 --zone lab", "open-consumer"),
        ("submit p.cmm", "lab-provider"),
        ("provide", "open-consumer"),
        ("provide --zone lab", "open-provider"),
        ("provide --name bob", "alice"),
    ] {
        rig.cmmc(&format!("{words} {}", user(name))).fails(4, "the server refuses these credentials");
    }
    rig.cmmc(&format!("status {}", user("open-site"))).fails(4, "authorization failed");

    let _provider = rig.provider("lab", &(user("lab-provider") + " --zone lab"));
    rig.job(&format!("{STORED} --zone lab {}", user("lab-consumer"))).finish().ok();
    assert!(client(&rig, "lab-provider", "_INBOX").bucket("cmm-data-lab").is_some());
    assert!(client(&rig, "open-provider", "_INBOX").bucket("cmm-data-lab").is_none());
}

#[test]
fn the_unit_s_command_starts_a_provider_with_what_systemd_247_gives_it() {
    let (rig, unit) = (deployed(), shipped("cmm-provider.service"));
    // It does not start a unit with a specifier that it lacks.
    assert!(unit.split('%').skip(1).all(|rest| rest.starts_with('C')), "{unit}");
    let setting = |key| unit.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    let (credential, _) = setting("LoadCredential=").split_once(':').unwrap();
    fs::create_dir(rig.folder.path("credentials")).unwrap();
    rig.folder.write(&format!("credentials/{credential}"), rig.folder.bytes("lab-provider"));
    let mut command = rig.folder.other("sh");
    command.args(["-c", &setting("ExecStart=").replace("/usr/local/bin/cmmc", "exec \"$0\""), CMMC]);
    command.env("CREDENTIALS_DIRECTORY", "credentials").env("SERVER", &rig.url);
    command.env("OPTIONS", format!("--tls-ca ca.pem --zone lab --engine interp {HEEDLESS}"));
    let mut provider = Logged::start(&rig.folder, &mut command);
    provider.await_text("ready\n");
    assert!(rig.status_table(&user("lab-consumer"), 4).contains("  lab  "));
}
