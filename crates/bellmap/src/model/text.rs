//! Text that is stored as codes for its distinct words.

use string_interner::backend::StringBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

/// Distinct words, numbered in order of appearance.
#[derive(Clone, Debug)]
pub(super) struct Words(Box<StringInterner<StringBackend<SymbolU32>, rustc_hash::FxBuildHasher>>);

impl Default for Words {
    fn default() -> Self {
        Self(Box::new(StringInterner::new()))
    }
}

impl Words {
    /// A word's code. A new word is added.
    #[inline]
    pub fn add(&mut self, word: &str) -> u32 {
        self.0.get_or_intern(word).to_usize() as u32
    }

    pub fn find(&self, word: &str) -> Option<usize> {
        self.0.get(word).map(Symbol::to_usize)
    }

    pub fn get(&self, code: usize) -> &str {
        let word = SymbolU32::try_from_usize(code).and_then(|symbol| self.0.resolve(symbol));
        word.expect("a code comes from these words")
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds the words of a column, and gives its cells in these codes.
    pub fn adopt(&mut self, text: Text) -> Vec<u32> {
        let shared = Vec::from_iter(text.words().map(|word| self.add(word)));
        text.codes.into_iter().map(|code| shared[code as usize]).collect()
    }
}

/// A column of text that stores each distinct word once.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub(super) codes: Vec<u32>,
    pub(super) words: Words,
}

impl Text {
    /// Adds a cell.
    #[inline]
    pub fn push(&mut self, word: &str) {
        self.codes.push(self.words.add(word));
    }

    /// The distinct words.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.words.0.iter().map(|(_, word)| word)
    }

    /// Each cell, as an index into [`words`](Self::words).
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// Every cell as `parse` reads it, or the first row that it cannot read.
    pub(super) fn parse<T: Copy>(
        &self,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, usize> {
        let parsed: Vec<_> = self.words().map(parse).collect();
        self.codes.iter().enumerate().map(|(row, &code)| parsed[code as usize].ok_or(row)).collect()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Text {
    fn from_iter<I: IntoIterator<Item = S>>(words: I) -> Self {
        let mut text = Self::default();
        words.into_iter().for_each(|word| text.push(word.as_ref()));
        text
    }
}
