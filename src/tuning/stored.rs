//! The tuning file. Every later release must open what this one writes.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format1;
use super::winners::{GemmKey, Winner, Winners};
use crate::base::error::{Error, Result, error};
use crate::base::info::DeviceInfo;

const FORMAT: u64 = 2;

/// Some tens of thousands of winners.
const MAX_BYTES: u64 = 16 << 20;

/// The winners of every device that has been tuned.
#[derive(Debug, Serialize)]
pub struct TuningFile(Contents);

/// A field that this release does not know would be lost on saving, so it makes the file a damaged one.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents<Key = GemmKey> {
    format: u64,
    devices: Vec<Model<Key>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Model<Key = GemmKey> {
    backend: String,
    name: String,
    gemm: Vec<Winner<Key>>,
}

impl Model {
    fn is(&self, info: &DeviceInfo) -> bool {
        self.backend == info.backend.to_string() && self.name == info.name
    }
}

impl TuningFile {
    /// `WAVELIN_TUNING`, or nowhere if that is empty, or else a file in the user's configuration folder.
    pub fn path() -> Option<PathBuf> {
        match std::env::var_os("WAVELIN_TUNING") {
            Some(path) => (!path.is_empty()).then(|| path.into()),
            None => dirs::config_dir().map(|folder| folder.join("wavelin").join("tuning.json")),
        }
    }

    /// # Errors
    /// `Parse` for a damaged file, `Unsupported` for a newer or an oversized one, or `Io`.
    pub fn read(input: impl Read) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u64,
        }
        let bytes = crate::base::file::read_at_most(input, MAX_BYTES)?;
        // Editors on Windows add a byte-order mark.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |cause| error!(Parse, "the file is damaged: {cause}");
        match serde_json::from_slice::<Version>(bytes).map_err(damaged)?.format {
            FORMAT => serde_json::from_slice(bytes).map(Self).map_err(damaged),
            1 => {
                let old: Contents<format1::Key> = serde_json::from_slice(bytes).map_err(damaged)?;
                let model = |Model { backend, name, gemm }: Model<_>| Model {
                    backend,
                    name,
                    gemm: gemm.into_iter().map(format1::migrate).collect(),
                };
                Ok(Self(Contents { format: FORMAT, devices: old.devices.into_iter().map(model).collect() }))
            }
            0 => Err(error!(Parse, "the file is damaged: there is no format 0")),
            newer => Err(error!(
                Unsupported,
                "the file has format {newer}, from a newer release; this one reads up to {FORMAT}"
            )),
        }
    }

    /// A file that does not exist is an empty one.
    ///
    /// # Errors
    /// As for [`read`](Self::read), naming the file.
    pub fn open(path: &Path) -> Result<Self> {
        match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(Self(Contents { format: FORMAT, devices: Vec::new() }))
            }
            file => file.map_err(Error::from).and_then(Self::read).map_err(|e| e.within(path.display())),
        }
    }

    /// What the user's file has for a device. A fault is logged, and costs only speed.
    pub(crate) fn load(info: &DeviceInfo) -> Winners {
        let file = Self::path()
            .and_then(|path| Self::open(&path).inspect_err(|e| log::warn!("ignoring the tuning in {e}")).ok());
        let model = file.and_then(|file| file.0.devices.into_iter().find(|model| model.is(info)));
        Winners(model.map_or_else(Vec::new, |model| model.gemm))
    }

    /// Adds winners, in place of any for the same products, and keeps all else. It never overwrites a file that it cannot read.
    pub(crate) fn store(path: &Path, info: &DeviceInfo, winners: Vec<Winner>) -> Result<()> {
        let named = |cause: io::Error| Error::from(cause).within(path.display());
        let target = crate::base::file::links_from(path).last().unwrap_or_default();
        target.parent().map_or(Ok(()), fs::create_dir_all).map_err(named)?;
        // Several cards may be tuned at once, by any of the file's names. It is replaced, so it cannot hold the lock.
        let lock = File::create(target.with_added_extension("lock")).map_err(named)?;
        lock.lock().map_err(named)?;
        let mut file = Self::open(path)?.0;
        let index = file.devices.iter().position(|model| model.is(info)).unwrap_or(file.devices.len());
        if index == file.devices.len() {
            file.devices.push(Model { backend: info.backend.to_string(), name: info.name.clone(), gemm: Vec::new() });
        }
        file.devices[index].gemm.retain(|old| winners.iter().all(|new| old.product != new.product));
        file.devices[index].gemm.extend(winners);
        let text = serde_json::to_string_pretty(&file).map_err(|cause| named(cause.into()))? + "\n";
        if text.len() as u64 > MAX_BYTES {
            return Err(error!(Unsupported, "{} would grow past the limit of {MAX_BYTES} bytes", path.display()));
        }
        crate::base::file::replace(&target, |file| file.write_all(text.as_bytes())).map_err(named)
    }
}

#[test]
fn saving_again_keeps_every_field_of_either_format() {
    let file = |format: u64, inputs: &str| {
        let product = format!(r#"{{{inputs},"batch":2,"m":7,"n":8,"k":9,"a_along_k":true,"b_along_k":false}}"#);
        let winner = format!(
            r#"{{"product":{product},"variant":"direct","parts":3,"microseconds":266666666666666.3,"driver":"d","release":"r"}}"#
        );
        format!(r#"{{"format":{format},"devices":[{{"backend":"cpu","name":"n","gemm":[{winner}]}}]}}"#)
    };
    let saved = |text: &str| TuningFile::read(text.as_bytes()).map(|file| serde_json::to_string(&file).unwrap()).ok();
    let (old, new, mixed) = (r#""type":"e4m3""#, r#""a":"e4m3","b":"e4m3""#, file(2, r#""a":"bf16","b":"int4-g32""#));
    assert_eq!(saved(&file(1, old)), Some(file(2, new)));
    assert_eq!(saved(&mixed), Some(mixed));
    for damaged in [file(1, new), file(2, old), file(1, r#""type":"i8""#), file(2, r#""a":"f32","b":"int3""#)] {
        assert_eq!(saved(&damaged), None, "{damaged}");
    }
}
