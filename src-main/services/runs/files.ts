import { join } from 'node:path'
import type { Home } from '../home'

/** Where a run keeps its files. Nothing stores these paths, so they follow the home folder when it moves. */
export function runFiles(home: Home, run: string) {
  const folder = join(home.runs, run)
  const checkpoints = join(folder, 'checkpoints')
  return {
    folder,
    ...tokenFiles(folder),
    checkpoints,
    adapter: (step: number) => join(checkpoints, `step-${step}`, 'adapter.gguf'),
    log: join(folder, 'run.log'),
    lock: join(home.locks, `${run}.lock`),
  }
}

export function tokenFiles(folder: string) {
  return { train: join(folder, 'train.tokens'), eval: join(folder, 'eval.tokens') }
}
