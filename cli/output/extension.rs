//! Refuses a file's name if its extension promises another format than the file would have.

use std::path::Path;

use crate::failure::{Failure, Result};

/// The extensions that stand for one format, by kind. Any other, such as `.dat` or `.out`, promises nothing.
const FORMATS: [&str; 8] = [
    "csv tsv json jsonl ndjson xml yaml yml toml arff",
    "apng avif bmp eps exr gif heic ico jp2 jpeg jpg jxl pam pbm pfm pgm png pnm ppm ps psd svg svgz tga tif tiff webp",
    "arrow avro bin cbor fits feather h5 hdf hdf5 mat msgpack nc nii npy npz orc parquet pq raw safetensors vti vtk vtu zarr",
    "db dta duckdb jld2 joblib pickle pkl pt pth rda rdata rds sas7bdat sav sqlite sqlite3",
    "doc docx htm html ipynb numbers odp ods odt pdf ppt pptx rtf xls xlsb xlsm xlsx",
    "7z br bz2 gz lz4 rar tar tgz xz zip zst",
    "avi flac glb gltf m4a mkv mov mp3 mp4 ogg ply stl wav webm",
    "ckpt cmb cmm dll dylib exe jar so wasm",
];

/// The extension of a path, in small letters.
pub fn of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub fn promises_a_format(extension: &str) -> bool {
    FORMATS.iter().flat_map(|kind| kind.split(' ')).any(|known| known == extension)
}

/// Checks the name for a file of one format, such as "a module". The first of its `own` extensions is the usual one.
pub fn check(path: &Path, what: &str, own: &[&str]) -> Result<()> {
    let extension = of(path);
    if promises_a_format(&extension) && !own.contains(&extension.as_str()) {
        let cause = format!("{}: {what} is no .{extension} file; end the name in .{}", path.display(), own[0]);
        return Err(Failure::refused(cause));
    }
    Ok(())
}
