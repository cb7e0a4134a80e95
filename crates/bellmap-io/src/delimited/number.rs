//! Numbers as people type them.

/// A number, or a fraction such as 1/3.
pub fn number(text: &str) -> Option<f64> {
    let fraction = || {
        let (top, bottom) = text.split_once('/')?;
        let whole = |text: &str| {
            text.trim().parse().ok().filter(|_: &f64| {
                text.trim().trim_start_matches('-').bytes().all(|c| c.is_ascii_digit())
            })
        };
        Some(whole(top)? / whole(bottom).filter(|&bottom| bottom > 0.0)?)
    };
    fast_float2::parse(text).ok().or_else(fraction)
}

/// The decimal marks of one file, which must keep to one. Each is the first line that has it.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub point: Option<u64>,
    comma: Option<u64>,
    /// A comma that cannot be there to group thousands.
    decimal_comma: Option<u64>,
}

impl Marks {
    /// The number in a cell. An empty cell is NaN.
    pub fn read(&mut self, cell: &str, line: u64) -> Option<f64> {
        if cell.is_empty() {
            return Some(f64::NAN);
        }
        let (cell, exponent) =
            cell.strip_suffix('%').map_or((cell, ""), |share| (share.trim_end(), "e-2"));
        let respelt = || number(&(cell.replacen(',', ".", 1).replace('−', "-") + exponent));
        let number = number(cell).filter(|_| exponent.is_empty()).or_else(respelt)?;
        if let Some((whole, decimals)) = cell.trim_start_matches(['-', '+', '−']).split_once(',')
        {
            self.comma.get_or_insert(line);
            if decimals.len() != 3 || whole.len() > 3 || whole.starts_with('0') {
                self.decimal_comma.get_or_insert(line);
            }
        } else if cell.contains('.') {
            self.point.get_or_insert(line);
        }
        Some(number)
    }

    pub fn merge(&mut self, later: Self) {
        (self.point, self.comma) = (self.point.or(later.point), self.comma.or(later.comma));
        self.decimal_comma = self.decimal_comma.or(later.decimal_comma);
    }

    /// A complaint if a comma may group thousands. A semicolon between cells says that it does not.
    pub fn ambiguity(&self, delimiter: u8) -> Option<String> {
        let comma = self.comma?;
        match self.point {
            Some(point) => Some(format!(
                "line {point} has a number with a point and line {comma} one with a comma; \
                 use one decimal mark, and no thousands separators"
            )),
            None => (delimiter != b';' && self.decimal_comma.is_none()).then(|| {
                format!(
                    "line {comma} has a number whose comma may be a decimal mark or may group \
                     thousands; use a decimal point, and no thousands separators"
                )
            }),
        }
    }
}
