//! gzip, zlib, raw deflate and Brotli, fed piece by piece.

use std::io::{self, Write};

use brotli::{CompressorWriter, DecompressorWriter};
use flate2::{
    Compression, Decompress, FlushDecompress, Status,
    write::{DeflateEncoder, GzEncoder, MultiGzDecoder, ZlibEncoder},
};
use parking_lot::Mutex;
use plugfold_sandbox::{Bytes, Ops, Text, Thrown};
use rquickjs::Result;

use crate::opaque::{Fallible, LARGEST, Opaque, Outcome, too_large};

const BUFFER: usize = 32 << 10;
const BROTLI_WINDOW_BITS: u32 = 22;

pub(crate) fn ops(ops: &mut Ops<'_>) -> Result<()> {
    type Held = Opaque<Mutex<Stream>>;
    ops.pure("open", |format: Text, compress, level, limit: Option<f64>| {
        let stream = Stream::new(format.0, compress, level, limit.map(|limit| limit as usize));
        Fallible(stream.map(|stream| Held::new(Mutex::new(stream))))
    })?;
    ops.pure("write", |stream: Held, input: Bytes| Fallible(stream.lock().write(&input)))?;
    ops.pure("flush", |stream: Held| Fallible(stream.lock().flush()))?;
    ops.pure("finish", |stream: Held| Fallible(stream.lock().finish()))?;
    ops.pure("crc32", |input: Bytes, start: u32| f64::from(crate::crypto::checksum::crc32(&input, start)))
}

struct Stream {
    format: String,
    compress: bool,
    level: Option<u32>,
    output: Output,
    /// Made with the first input, whose first byte tells gzip from zlib.
    coder: Option<Box<dyn Coder>>,
}

/// Where a coder writes. It refuses to grow past `limit` between two collections.
#[derive(Clone)]
struct Output {
    bytes: std::sync::Arc<Mutex<Vec<u8>>>,
    limit: usize,
}

trait Coder: Write + Send {
    fn end(self: Box<Self>) -> io::Result<()>;
}

impl Stream {
    fn new(format: String, compress: bool, level: Option<u32>, limit: Option<usize>) -> Outcome<Self> {
        let most = if format == "brotli" { 11 } else { 9 };
        if level.is_some_and(|level| level > most) {
            return Err(
                Thrown::range_error(format!("The compression level must be at most {most}")).code("ERR_OUT_OF_RANGE")
            );
        }
        let output = Output { bytes: Default::default(), limit: limit.unwrap_or(LARGEST).min(LARGEST) };
        Ok(Self { format, compress, level, output, coder: None })
    }

    fn write(&mut self, input: &[u8]) -> Outcome<Bytes> {
        let eager = !self.compress;
        let coder = self.coder(input);
        let written = coder.write_all(input).and_then(|()| if eager { coder.flush() } else { Ok(()) });
        self.collect(written)
    }

    fn flush(&mut self) -> Outcome<Bytes> {
        let flushed = self.coder.as_mut().map_or(Ok(()), Write::flush);
        self.collect(flushed)
    }

    fn finish(&mut self) -> Outcome<Bytes> {
        self.coder(&[]);
        let ended = self.coder.take().map_or(Ok(()), Coder::end);
        self.collect(ended.map_err(|_| io::ErrorKind::UnexpectedEof.into()))
    }

    fn coder(&mut self, first: &[u8]) -> &mut Box<dyn Coder> {
        let (output, level) = (self.output.clone(), self.level.map_or_else(Compression::default, Compression::new));
        self.coder.get_or_insert_with(|| match (self.format.as_str(), self.compress) {
            ("gzip", true) => Box::new(GzEncoder::new(output, level)),
            ("deflate", true) => Box::new(ZlibEncoder::new(output, level)),
            ("brotli", true) => {
                Box::new(CompressorWriter::new(output, BUFFER, self.level.unwrap_or(11), BROTLI_WINDOW_BITS))
            }
            (_, true) => Box::new(DeflateEncoder::new(output, level)),
            ("brotli", _) => Box::new(DecompressorWriter::new(output, BUFFER)),
            (format, _) if format == "gzip" || (format == "unzip" && first.starts_with(&[0x1f])) => {
                Box::new(MultiGzDecoder::new(output))
            }
            (format, _) => Box::new(Inflater { state: Decompress::new(format != "deflate-raw"), output, ended: false }),
        })
    }

    fn collect(&self, step: io::Result<()>) -> Outcome<Bytes> {
        let bytes = std::mem::take(&mut *self.output.bytes.lock());
        match step {
            Ok(()) => Ok(Bytes(bytes)),
            Err(_) if bytes.len() > self.output.limit => Err(too_large(self.output.limit)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Thrown::new("unexpected end of file").code("Z_BUF_ERROR").with("errno", -5))
            }
            Err(error) => Err(Thrown::new(error).code("Z_DATA_ERROR").with("errno", -3)),
        }
    }
}

impl Write for Output {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock();
        bytes.extend_from_slice(data);
        if bytes.len() > self.limit { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(data.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// flate2's own writers for these two formats do not notice input that was cut short.
struct Inflater {
    state: Decompress,
    output: Output,
    ended: bool,
}

impl Write for Inflater {
    /// Like zlib, ignores whatever follows the end of the stream.
    fn write(&mut self, input: &[u8]) -> io::Result<usize> {
        let (start, mut chunk) = (self.state.total_in(), Vec::with_capacity(BUFFER));
        while !self.ended {
            let used = self.state.total_in();
            chunk.clear();
            let status =
                self.state.decompress_vec(&input[(used - start) as usize..], &mut chunk, FlushDecompress::None)?;
            self.ended = status == Status::StreamEnd;
            self.output.write_all(&chunk)?;
            if chunk.is_empty() && used == self.state.total_in() {
                break;
            }
        }
        Ok(input.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Coder for Inflater {
    fn end(self: Box<Self>) -> io::Result<()> {
        if self.ended { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Coder for DecompressorWriter<Output> {
    fn end(mut self: Box<Self>) -> io::Result<()> {
        self.close()
    }
}

macro_rules! ends_with_finish {
    ($($coder:ident),*) => {$(
        impl Coder for $coder<Output> {
            fn end(self: Box<Self>) -> io::Result<()> {
                self.finish().map(drop)
            }
        }
    )*};
}
ends_with_finish!(GzEncoder, ZlibEncoder, DeflateEncoder, CompressorWriter, MultiGzDecoder);
