use std::ops::ControlFlow;
use std::thread::ThreadId;

use bellmap::{Error, Observer, Progress, Silent, SolveOptions};

use crate::sketch::*;

#[test]
fn answers_have_the_same_bits_on_any_number_of_threads() {
    let rng = &mut rng(0);
    for sketch in [Sketch::grid(100, 0.3, 0.995), Sketch::random(rng, 30_000, 4, 0.99)] {
        let other = noise(rng, sketch.rows.len());
        let model =
            sketch.model(&noise(rng, sketch.rows.len())).with_reward("other", other).unwrap();
        let answers = || {
            let solution = model.solve(&Default::default(), &Silent).unwrap().converged().unwrap();
            let form =
                model.canonicalize(&Default::default(), &Silent).unwrap().converged().unwrap();
            let comparison =
                model.compare("reward", "other", &Default::default(), &Silent).unwrap();
            serde_json::to_string(&(solution, form, comparison)).unwrap()
        };
        let on = |threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(answers)
        };
        assert!(on(1) == on(5));
    }
}

struct Impatient(ThreadId);

impl Observer for Impatient {
    fn observe(&self, _: Progress) -> ControlFlow<()> {
        assert_eq!(std::thread::current().id(), self.0);
        ControlFlow::Break(())
    }
}

#[test]
fn an_observer_cancels_from_the_calling_thread() {
    for side in [3, 300] {
        let sketch = Sketch::grid(side, 0.6, 0.9999);
        let model = sketch.model(&noise(&mut rng(0), sketch.rows.len()));
        let result = model.solve(&SolveOptions::default(), &Impatient(std::thread::current().id()));
        assert!(matches!(result, Err(Error::Cancelled)));
    }
}
