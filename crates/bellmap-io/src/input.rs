//! A file or standard input, unpacked, and what format it is in.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bellmap::{Error, Observer, Progress, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{refuse, unreadable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Delimited,
    Parquet,
    ArrowFile,
    ArrowStream,
    Npz,
    Cassandra,
    Drn,
    Explicit,
}

/// A path's extension in lower case, looking past `.gz`.
pub fn extension(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.').map_or("", |parts| parts.1).into()
}

impl Format {
    fn of(path: &Path, start: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(start).0.to_lowercase();
        let first = text
            .split(['\n', '\r'])
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with(['#', '/']));
        let (first, keyword) = (
            first.unwrap_or(""),
            first.and_then(|line| line.split_once(':')).map_or("", |parts| parts.0.trim()),
        );
        let are_counts = (2..=4).contains(&first.split(' ').count())
            && first.split(' ').all(|word| word.parse::<u64>().is_ok());
        Ok(match extension(path).as_str() {
            "xlsx" | "xls" | "ods" => refuse!("this is a workbook; save its sheet as CSV"),
            _ if start.starts_with(b"PAR1") => Self::Parquet,
            _ if start.starts_with(b"ARROW1") => Self::ArrowFile,
            _ if start.starts_with(&[0xff; 4]) => Self::ArrowStream,
            _ if start.starts_with(b"PK\x03\x04") => Self::Npz,
            "mdp" | "pomdp" => Self::Cassandra,
            "drn" => Self::Drn,
            "tra" => Self::Explicit,
            "csv" | "tsv" => Self::Delimited,
            _ if ["discount", "values", "states", "actions", "observations"].contains(&keyword) => {
                Self::Cassandra
            }
            _ if keyword == "@type" => Self::Drn,
            _ if ["mdp", "dtmc", "ctmc", "ma"].contains(&first) || are_counts => Self::Explicit,
            _ => Self::Delimited,
        })
    }
}

/// Returns the first bytes of `input`, and all of it to read again.
pub fn peek<R: Read>(mut input: R, len: u64) -> Result<(Vec<u8>, impl Read + use<R>)> {
    let mut sample = Vec::new();
    input.by_ref().take(len).read_to_end(&mut sample).map_err(unreadable)?;
    Ok((sample.clone(), Cursor::new(sample).chain(input)))
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len as u64, Ordering::Relaxed))
    }
}

/// Tells an observer how much has been read.
#[derive(Clone)]
pub struct Meter<'a> {
    pub observer: &'a dyn Observer,
    read: Arc<AtomicU64>,
    size: Option<u64>,
}

impl<'a> Meter<'a> {
    pub fn new(observer: &'a dyn Observer, size: Option<u64>) -> Self {
        Self { observer, read: Arc::default(), size }
    }

    /// `share` is given by a reader that knows better than the count of bytes.
    pub fn check(&self, share: Option<f64>) -> Result<()> {
        let share = share.or(self
            .size
            .map(|size| self.read.load(Ordering::Relaxed) as f64 / size.max(1) as f64));
        match self.observer.observe(Progress { stage: "reading", error: None, share }).is_break() {
            true => Err(Error::Cancelled),
            false => Ok(()),
        }
    }
}

pub struct Input<'a> {
    pub format: Format,
    pub reader: Box<dyn Read>,
    /// The file again, if it can be read in any order as it is.
    pub file: Option<File>,
    pub meter: Meter<'a>,
}

impl<'a> Input<'a> {
    pub fn open(path: &Path, observer: &'a dyn Observer) -> Result<Self> {
        let file = (path != "-").then(|| File::open(path)).transpose().map_err(unreadable)?;
        let size = file
            .as_ref()
            .and_then(|file| file.metadata().ok())
            .filter(|own| own.is_file())
            .map(|own| own.len());
        let (meter, again) = (
            Meter::new(observer, size),
            file.as_ref().filter(|_| size.is_some()).and_then(|file| file.try_clone().ok()),
        );
        let raw =
            file.map_or_else(|| Box::new(io::stdin()) as Box<dyn Read>, |file| Box::new(file));
        let (start, raw) = peek(Counted(raw, meter.read.clone()), 2)?;
        let is_packed = start == [0x1f, 0x8b];
        let unpacked: Box<dyn Read> = if is_packed {
            Box::new(flate2::read::MultiGzDecoder::new(raw))
        } else {
            Box::new(raw)
        };
        let (start, reader) = peek(unpacked, 1 << 14)?;
        Ok(Self {
            format: Format::of(path, &start)?,
            reader: Box::new(reader),
            file: again.filter(|_| !is_packed),
            meter,
        })
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.reader.by_ref().take(1 << 24).read_to_end(&mut bytes).map_err(unreadable)? > 0 {
            self.meter.check(None)?;
        }
        Ok(bytes)
    }

    /// All of it, for the formats whose only text outside ASCII is in comments and names.
    pub fn text(mut self) -> Result<String> {
        self.reader = Box::new(
            DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(self.reader),
        );
        let text = String::from_utf8(self.bytes()?)
            .unwrap_or_else(|fault| String::from_utf8_lossy(fault.as_bytes()).into_owned());
        Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
    }
}
