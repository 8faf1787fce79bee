/** The exports that this page has made or is making, by their `RUN@STEP`. */
import type { Calls } from '@contract/channels'
import type { Output } from '@contract/protocol'
import { memoizeByKey } from '../../api/store'
import { Task } from '../../api/task'

export type Exported = Output<Calls['exports.create']>

const tasks = new Set<Task<Exported>>()

export const exportOf = memoizeByKey(() => {
  const task = new Task<Exported>()
  tasks.add(task)
  return task
})

/** Forgets an export that was deleted, so that its Export button writes it again. */
export function forgetExport(path: string): void {
  for (const task of tasks) {
    const state = task.get()
    if (state.status === 'done' && state.result.path === path) task.reset()
  }
}
