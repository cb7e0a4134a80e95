//! Numbers as people type them.

/// Reads the numbers of one file, which must keep to one decimal mark.
pub struct Numbers {
    /// A semicolon between cells is the sign of a country that writes 0,5.
    commas_allowed: bool,
    /// The first line with a decimal point, and the first with a decimal comma.
    marks: [Option<u64>; 2],
}

impl Numbers {
    pub fn new(delimiter: u8) -> Self {
        Self { commas_allowed: delimiter == b';', marks: [None; 2] }
    }

    /// The number in a cell, which may be a fraction such as 1/3. An empty cell is NaN.
    #[inline]
    pub fn read(&mut self, cell: &str, line: u64) -> Option<f64> {
        if let Ok(number) = cell.parse() {
            if self.commas_allowed && cell.contains('.') {
                self.marks[0].get_or_insert(line);
            }
            return Some(number);
        }
        if cell.is_empty() {
            return Some(f64::NAN);
        }
        if let Some((top, bottom)) = cell.split_once('/') {
            let (top, bottom): (i64, u64) = (top.trim().parse().ok()?, bottom.trim().parse().ok()?);
            return (bottom > 0).then(|| top as f64 / bottom as f64);
        }
        let number = cell
            .replacen(',', ".", usize::from(self.commas_allowed))
            .replace('−', "-")
            .parse()
            .ok()?;
        self.marks[usize::from(cell.contains(','))].get_or_insert(line);
        Some(number)
    }

    /// A complaint if both marks were used, since one of them may then group thousands.
    pub fn ambiguity(&self) -> Option<String> {
        let [point, comma] = [self.marks[0]?, self.marks[1]?];
        Some(format!(
            "line {point} has a number with a point and line {comma} one with a comma; use one decimal mark, and no thousands separators"
        ))
    }
}
