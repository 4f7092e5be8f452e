//! The files of the pages, which are part of the program.

const PAGES: [(&str, &str); 9] = [
    ("help.html", include_str!("../../web/help.html")),
    ("help.js", include_str!("../../web/help.js")),
    ("connection.js", include_str!("../../web/connection.js")),
    ("workers.js", include_str!("../../web/workers.js")),
    ("worker.js", include_str!("../../web/worker.js")),
    ("fleet.html", include_str!("../../web/fleet.html")),
    ("fleet.js", include_str!("../../web/fleet.js")),
    ("text.js", include_str!("../../web/text.js")),
    ("style.css", include_str!("../../web/style.css")),
];

/// The media type and the text of the file with this name.
pub(super) fn find(name: &str) -> Option<(&'static str, &'static str)> {
    let (files, own_name) = name.strip_prefix("engine/").map_or((&PAGES[..], name), |rest| (&cmm_wasm::SCRIPTS, rest));
    let media_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    };
    files.iter().find(|(known, _)| *known == own_name).map(|(_, text)| (media_type, *text))
}
