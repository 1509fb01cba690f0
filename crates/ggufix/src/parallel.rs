//! Work on all cores with the feature `threads`, and on one without it.

/// Runs both functions, at the same time if it can.
pub(crate) fn join<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    #[cfg(feature = "threads")]
    return rayon::join(a, b);
    #[cfg(not(feature = "threads"))]
    return (a(), b());
}

/// Calls `work` for every job, nearly in order, until one call fails. Each thread has a `State` of its own.
pub(crate) fn try_each<Job: Send, State: Default, E: Send>(
    jobs: impl Iterator<Item = Job> + Send,
    work: impl Fn(&mut State, Job) -> Result<(), E> + Send + Sync,
) -> Result<(), E> {
    #[cfg(feature = "threads")]
    {
        use rayon::iter::{ParallelBridge, ParallelIterator};
        jobs.par_bridge().try_for_each_init(State::default, work)
    }
    #[cfg(not(feature = "threads"))]
    {
        let mut state = State::default();
        { jobs }.try_for_each(|job| work(&mut state, job))
    }
}

/// Calls `work` for every job, nearly in order.
pub(crate) fn each<Job: Send>(jobs: impl Iterator<Item = Job> + Send, work: impl Fn(Job) + Send + Sync) {
    let Ok(()) = try_each(jobs, |(): &mut (), job| {
        work(job);
        Ok::<(), std::convert::Infallible>(())
    });
}
