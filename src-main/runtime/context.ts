import type { AppEvent } from '../contract/channels'
import type { Model } from '../contract/model'
import type { Trained } from '../contract/workers/trainer'
import type { Database } from '../store/database'
import type { Home } from './home'
import type { Supervisor } from './supervisor'
import type { WarmWorker } from './warm-worker'

/** The resources of one host, which are passed to every service. */
export interface Context {
  home: Home
  db: Database
  supervisor: Supervisor
  /** The worker that reads gridded data. It stays alive because it caches the last folder's file headers. */
  grids: WarmWorker<'grids'>
  /** Sends an event to all of this host's subscribers. */
  emit: (event: AppEvent) => void
  /**
   * Resolves the name of a model or run, and downloads the model if needed. Rollout code lies below the services, and
   * loads its judge model through this.
   */
  resolveTarget: (name: string, signal: AbortSignal) => Promise<{ model: Model; trained: Trained | null }>
}
