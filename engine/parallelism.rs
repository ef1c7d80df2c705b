//! How much of a compilation can run at once: its serial parts, and the longest chain of tasks in each wave.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use heddle_components::prelude::SymbolId;
use slotmap::SecondaryMap;

/// What bounds the gain from threads. Under [`Options::time_passes`](crate::Options::time_passes), each
/// [`Output`](crate::Output) has one.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Parallelism {
    /// The time of all tasks and of the serial parts between them.
    pub work: Duration,
    /// The parts in which the module has only one task: indexing, linking, ordering and writing.
    pub serial: Duration,
    /// The serial parts, and between them the longest chains of tasks that wait for each other.
    pub critical_path: Duration,
}

impl Parallelism {
    /// Adds another module of the same batch, which runs beside this one.
    pub fn add(&mut self, other: &Self) {
        self.work += other.work;
        self.serial += other.serial;
        self.critical_path = self.critical_path.max(other.critical_path);
    }

    /// The least and the most that so many cores would gain over one, if a task took as long there as it did here.
    ///
    /// The least holds for any schedule that leaves no core idle while a task is ready (Graham's bound).
    pub fn projected_gain(&self, cores: u32) -> (f64, f64) {
        let [work, path] = [self.work, self.critical_path].map(|time| time.as_secs_f64().max(1e-9));
        let cores = f64::from(cores.max(1));
        (work / (path + (work - path) / cores), cores.min(work / path))
    }
}

/// Sums the waves of one module.
#[derive(Default)]
pub(crate) struct Waves {
    elapsed: Duration,
    work: Duration,
    chains: Duration,
}

/// The tasks of one wave so far, in nanoseconds.
pub(crate) struct Wave {
    started: Instant,
    work: AtomicU64,
    /// The longest chain that ends with a symbol's task, or until that has run, the one that leads to it.
    chains: SecondaryMap<SymbolId, AtomicU64>,
}

impl Wave {
    pub fn start(symbols: impl Iterator<Item = SymbolId>) -> Self {
        let chains = symbols.map(|symbol| (symbol, 0.into())).collect();
        Self { chains, work: 0.into(), started: Instant::now() }
    }

    /// Notes a task that had to wait for `earlier`, and that found `later` to do.
    pub fn note(&self, task: SymbolId, time: Duration, earlier: impl Iterator<Item = SymbolId>, later: &[SymbolId]) {
        let time = time.as_nanos() as u64;
        let end = time + earlier.chain([task]).map(|symbol| self.chains[symbol].load(Relaxed)).max().unwrap_or(0);
        later.iter().chain([&task]).for_each(|&symbol| _ = self.chains[symbol].fetch_max(end, Relaxed));
        self.work.fetch_add(time, Relaxed);
    }
}

impl Waves {
    pub fn add(&mut self, wave: Wave) {
        self.elapsed += wave.started.elapsed();
        self.work += Duration::from_nanos(wave.work.into_inner());
        self.chains += Duration::from_nanos(wave.chains.values().map(|chain| chain.load(Relaxed)).max().unwrap_or(0));
    }

    /// For a compilation that took `elapsed` in all.
    pub fn within(&self, elapsed: Duration) -> Parallelism {
        let serial = elapsed.saturating_sub(self.elapsed);
        Parallelism { work: serial + self.work, serial, critical_path: serial + self.chains }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_critical_path_is_the_longest_chain() {
        let mut symbols = slotmap::SlotMap::<SymbolId, ()>::default();
        let [root, short, long, last] = [(); 4].map(|()| symbols.insert(()));
        let (wave, mut waves, seconds) = (Wave::start(symbols.keys()), Waves::default(), Duration::from_secs);
        wave.note(root, seconds(1), [].into_iter(), &[short, long]);
        wave.note(long, seconds(5), [].into_iter(), &[]);
        wave.note(short, seconds(2), [].into_iter(), &[last]);
        wave.note(last, seconds(1), [short, long].into_iter(), &[]);
        waves.add(wave);
        let found = waves.within(waves.elapsed + seconds(3));
        assert_eq!([found.work, found.serial, found.critical_path], [12, 3, 10].map(seconds));
        assert_eq!(found.projected_gain(1), (1.0, 1.0));
        assert_eq!(found.projected_gain(2), (12.0 / 11.0, 1.2));
    }
}
