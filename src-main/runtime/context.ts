import type { AppEvent } from '../contract/channels'
import type { Model } from '../contract/model'
import type { Trained } from '../contract/workers/trainer'
import type { Database } from '../store/database'
import type { Home } from './home'
import type { Supervisor } from './supervisor'
import type { WarmWorker } from './warm-worker'

/** What every service works with. */
export interface Context {
  home: Home
  db: Database
  supervisor: Supervisor
  /** It remembers the headers of the folder that it last read. */
  grids: WarmWorker<'grids'>
  /** Tells everything that has subscribed to this host. */
  emit: (event: AppEvent) => void
  /** Finds the model or run that a person named, and downloads it if need be. It lets rollouts load a judge model. */
  resolveTarget: (name: string, signal: AbortSignal) => Promise<{ model: Model; trained: Trained | null }>
}
