//! Runs work on several threads, and hands on the results in order. Only a few results wait at any time.

use std::collections::VecDeque;
use std::sync::{Mutex, mpsc};
use std::thread;

/// Results that may be under way for each thread, so that one slow item does not stop the others at once.
const AHEAD: usize = 4;

/// Calls `work` for every item on `threads` threads, and `take` for every result, in order, on this one.
///
/// The threads are not rayon's, because `work` waits for servers, and uses rayon itself for weights.
pub(super) fn map_in_order<T: Send, R: Send, E>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    if threads <= 1 {
        return items.into_iter().map(work).try_for_each(take);
    }
    let (queue, jobs) = mpsc::channel::<(T, mpsc::Sender<R>)>();
    let jobs = Mutex::new(jobs);
    let next_job = || jobs.lock().ok()?.recv().ok();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some((item, reply)) = next_job() {
                    if reply.send(work(item)).is_err() {
                        break;
                    }
                }
            });
        }
        let mut started = items.into_iter().map(move |item| {
            let (reply, result) = mpsc::channel();
            // The receiver outlives this scope, so sending cannot fail.
            let _ = queue.send((item, reply));
            result
        });
        let mut waiting: VecDeque<_> = started.by_ref().take(threads * AHEAD).collect();
        // No result means that its thread panicked, which the scope passes on.
        while let Some(Ok(result)) = waiting.pop_front().map(|result| result.recv()) {
            waiting.extend(started.next());
            take(result)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_keep_their_order_and_few_wait() {
        let (begun, mut taken) = (AtomicUsize::new(0), 0);
        let work = |item| {
            begun.fetch_add(1, Ordering::SeqCst);
            (0..item % 7).for_each(|_| thread::yield_now());
            item
        };
        let ended = map_in_order((0..1000).collect(), 3, work, |result| {
            assert_eq!(result, taken);
            taken += 1;
            assert!(begun.load(Ordering::SeqCst) <= taken + 3 * AHEAD);
            if taken < 500 { Ok(()) } else { Err("enough") }
        });
        assert_eq!((ended, taken), (Err("enough"), 500));
    }
}
