import type { AppEvent } from '../contract/channels'
import type { Database } from '../store/database'
import type { Home } from './home'
import type { Supervisor } from './supervisor'

/** What every service works with. */
export interface Context {
  home: Home
  db: Database
  supervisor: Supervisor
  /** Tells everything that has subscribed to this host. */
  emit: (event: AppEvent) => void
}
