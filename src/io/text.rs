//! Text streamed in blocks of whole lines, which are parsed on all threads.

use std::{io::Read, mem};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use memchr::{memchr_iter, memchr2, memchr2_iter, memrchr};
use rayon::prelude::*;

use super::{
    at,
    fields::Fields,
    input::{Input, unreadable},
};
use crate::error::{Error, Result, refuse};

/// The bytes read at a time, and so the longest line that is sure to be accepted.
const BLOCK: usize = 256 << 10;

/// An error, and its offset in the block that was being parsed.
pub type Fault = (usize, Error);

/// What a block gave and its number of lines, or else the block and its fault.
type Outcome<T> = Result<(T, usize), (Vec<u8>, Fault)>;

pub struct Text {
    blocks: Blocks,
    /// The block that single lines are taken from, and how much of it they have used.
    block: Vec<u8>,
    used: usize,
    /// The number of lines before `block`.
    lines: usize,
}

impl Text {
    pub fn open(input: Input) -> Result<Self> {
        let file = input.file()?;
        let bytes: Box<dyn Read + Send> =
            if input.is_gzipped() { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let blocks = Blocks { input, text: Box::new(text), partial_line: Vec::new(), unpacked: 0 };
        Ok(Self { blocks, block: Vec::new(), used: 0, lines: 0 })
    }

    /// Moves to the next line that is `wanted` and returns it, leaving it unread.
    pub fn find(&mut self, wanted: impl Fn(&[u8]) -> bool) -> Result<Option<&[u8]>> {
        while !wanted(self.line()) || self.used == self.block.len() {
            self.skip_line();
            if self.used == self.block.len() {
                self.lines += count_lines(&self.block);
                self.used = 0;
                self.block = self.blocks.next()?;
                if self.block.is_empty() {
                    return Ok(None);
                }
                check_length(&self.block).map_err(|error| self.at_line(error))?;
            }
        }
        Ok(Some(self.line()))
    }

    pub fn skip_line(&mut self) {
        let end = self.used + self.line().len();
        let ending = if self.block[end..].starts_with(b"\r\n") { 2 } else { 1 };
        self.used = self.block.len().min(end + ending);
    }

    /// Names the current line in `error`.
    pub fn at_line(&self, error: Error) -> Error {
        at_line(self.lines, &self.block, (self.used, error))
    }

    fn line(&self) -> &[u8] {
        let rest = &self.block[self.used..];
        &rest[..memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())]
    }

    /// Parses the remaining blocks in parallel, and hands the results to `gather` in order.
    pub fn parse<T: Send>(
        self,
        parse: impl Fn(&[u8]) -> Result<T, Fault> + Sync,
        mut gather: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let Self { mut blocks, mut block, used, mut lines } = self;
        lines += count_lines(&block[..used]);
        let mut batch = vec![block.split_off(used)];
        let parse = |block: Vec<u8>| {
            let parsed =
                check_length(&block).map_err(|error| (0, error)).and_then(|()| parse(&block));
            parsed.map(|piece| (piece, count_lines(&block))).map_err(|fault| (block, fault))
        };
        let mut parsed: Vec<Outcome<T>> = Vec::new();
        while !(batch.is_empty() && parsed.is_empty()) {
            // One thread does what must be done in order, then joins the others in parsing.
            let in_order = || {
                for outcome in parsed {
                    let (piece, count) =
                        outcome.map_err(|(block, fault)| at_line(lines, &block, fault))?;
                    gather(piece)?;
                    lines += count;
                }
                blocks.batch()
            };
            let (next, pieces) =
                rayon::join(in_order, || batch.into_par_iter().map(parse).collect());
            (batch, parsed) = (next?, pieces);
        }
        Ok(())
    }
}

/// Calls `parse` on each line of `block` that is neither blank nor a comment.
#[inline]
pub fn each_line(
    block: &[u8],
    mut parse: impl FnMut(&mut Fields) -> Result<()>,
) -> Result<(), Fault> {
    let mut start = 0;
    for end in memchr2_iter(b'\n', b'\r', block).chain([block.len()]) {
        let mut fields = Fields::new(&block[start..end]);
        if !fields.is_done() {
            parse(&mut fields).and_then(|()| fields.finish()).map_err(|error| (start, error))?;
        }
        start = end + 1;
    }
    Ok(())
}

struct Blocks {
    input: Input,
    text: Box<dyn Read + Send>,
    partial_line: Vec<u8>,
    unpacked: u64,
}

impl Blocks {
    /// Whole lines, or the start of one that is too long. Empty at the end of the file.
    fn next(&mut self) -> Result<Vec<u8>> {
        let mut block = mem::take(&mut self.partial_line);
        block.reserve_exact(BLOCK + 1);
        let mut text = self.text.by_ref().take(BLOCK as u64 + 1);
        let read = text.read_to_end(&mut block).map_err(unreadable)?;
        self.unpacked += read as u64;
        self.input.check_unpacked(self.unpacked)?;
        if read > BLOCK
            && let Some(end) = memrchr(b'\n', &block).or_else(|| memrchr(b'\r', &block))
        {
            self.partial_line = block.split_off(end + 1);
        }
        Ok(block)
    }

    fn batch(&mut self) -> Result<Vec<Vec<u8>>> {
        let blocks = (0..8 * rayon::current_num_threads()).map(|_| self.next());
        blocks.take_while(|block| !block.as_ref().is_ok_and(Vec::is_empty)).collect()
    }
}

/// Any line but the first of a block came in one read, and so is short enough.
fn check_length(block: &[u8]) -> Result<()> {
    if memchr2(b'\n', b'\r', block).unwrap_or(block.len()) > BLOCK {
        refuse!("the line is longer than the limit of {} KiB", BLOCK >> 10);
    }
    Ok(())
}

fn count_lines(text: &[u8]) -> usize {
    match memchr_iter(b'\n', text).count() {
        0 => memchr_iter(b'\r', text).count(),
        lines => lines,
    }
}

fn at_line(lines_before: usize, block: &[u8], (offset, error): Fault) -> Error {
    let ending = if block.contains(&b'\n') { b'\n' } else { b'\r' };
    let line = lines_before + memchr_iter(ending, &block[..offset]).count() + 1;
    at(format_args!("line {line}"), error)
}
