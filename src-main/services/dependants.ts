import { WhetstoneError } from '../contract/errors'
import { roleNames } from '../contract/roles'
import type { Database } from '../store/database'
import { listDependants } from '../store/roles'

/** Throws when a run or a model has a role in another run, which could be neither resumed nor scored without it. */
export function checkNoDependants(db: Database, kind: 'run' | 'model', id: string): void {
  const [first, ...others] = listDependants(db, kind === 'run' ? 'run' : 'model_id', id)
  if (!first) return
  const more = others.length > 0 ? ` and ${others.length} more` : ''
  const message = `The ${kind} ${id} is needed as the ${roleNames[first.role]} of the run ${first.run}${more}.`
  throw new WhetstoneError('in_use', message, 'Export what you want to keep, then remove the runs that need it.')
}
