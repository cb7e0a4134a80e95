//! What the steps of conjugate gradients show of the preconditioned matrix's least eigenvalue.

/// The Lanczos matrix that the steps so far imply.
pub struct Lanczos {
    diagonal: Vec<f64>,
    off_squared: Vec<f64>,
    alpha: f64,
    /// Below its least eigenvalue, and within a factor of 1.2 unless it was lower to begin with.
    pub least: f64,
}

impl Lanczos {
    /// `least` is what is already known.
    pub fn new(least: f64) -> Self {
        Self { diagonal: Vec::new(), off_squared: Vec::new(), alpha: 1.0, least }
    }

    pub fn steps(&self) -> usize {
        self.diagonal.len()
    }

    pub fn record(&mut self, alpha: f64, beta: f64) {
        self.diagonal.push(1.0 / alpha + beta / self.alpha);
        self.off_squared.push(beta / (self.alpha * self.alpha));
        self.alpha = alpha;
        while self.least > 1e-30 && !self.is_definite(self.least) {
            self.least /= 1.2;
        }
    }

    fn is_definite(&self, shift: f64) -> bool {
        let mut rows = self.diagonal.iter().zip(&self.off_squared);
        rows.try_fold(1.0, |pivot, (diagonal, off)| {
            Some(diagonal - shift - off / pivot).filter(|&pivot| pivot > 0.0)
        })
        .is_some()
    }
}
