//! How work fails, or falls short.

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input is wrong. The message names the place, the cause and the likely fix.
    #[error("{0}")]
    Input(String),
    /// The [`Observer`](crate::Observer) asked for the work to stop.
    #[error("interrupted")]
    Cancelled,
    /// The tolerance was not reached. Only [`Outcome::converged`] gives this.
    #[error("{0}")]
    NotConverged(String),
}

/// A result that fails with [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Returns an [`Error::Input`] with a formatted message.
macro_rules! reject {
    ($($message:tt)*) => {
        return Err($crate::Error::Input(format!($($message)*)))
    };
}
pub(crate) use reject;

/// An answer that cannot be read without deciding what to do if it missed its tolerance.
#[must_use]
#[derive(Debug)]
pub struct Outcome<T> {
    best: T,
    shortfall: Option<String>,
}

impl<T> Outcome<T> {
    pub(crate) fn new(best: T, reached: f64, wanted: f64) -> Self {
        let shortfall = (reached > wanted || reached.is_nan()).then(|| {
            format!(
                "the tolerance {wanted:.1e} was not reached: in double precision the error \
                 stopped at {reached:.1e}. Ask for a looser tolerance"
            )
        });
        Self { best, shortfall }
    }

    /// The answer if it met its tolerance, else [`Error::NotConverged`].
    pub fn converged(self) -> Result<T> {
        match self.shortfall {
            None => Ok(self.best),
            Some(message) => Err(Error::NotConverged(message)),
        }
    }

    /// The best answer found and, if it missed its tolerance, a message that says by how much.
    pub fn into_parts(self) -> (T, Option<String>) {
        (self.best, self.shortfall)
    }
}

/// Rejects a tolerance that is not a positive number.
pub(crate) fn check_tolerance(tol: Option<f64>) -> Result<()> {
    match tol {
        Some(tol) if !(tol > 0.0 && tol.is_finite()) => {
            reject!("the tolerance must be a positive number, not {tol}")
        }
        _ => Ok(()),
    }
}
