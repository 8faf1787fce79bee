import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { checkpointName } from '../contract/checkpoint'
import { sha256OfFile } from '../formats/sha256'
import type { Home } from './home'

/** Where a run keeps its files. Nothing stores these paths, so they follow the home folder when it moves. */
export function runFiles(home: Home, run: string) {
  const folder = join(home.runs, run)
  const checkpoints = join(folder, 'checkpoints')
  return {
    folder,
    ...inputFiles(folder),
    checkpoints,
    checkpoint: (step: number) => join(checkpoints, checkpointName(step)),
    snapshots: join(folder, 'snapshots'),
    log: join(folder, 'run.log'),
    lock: join(home.locks, `${run}.lock`),
    /** There from when a person removes the run until its folder has gone. */
    removed: join(home.locks, `${run}.removed`),
  }
}

/** A run's own copy of all that it trains from, apart from its model. */
export function inputFiles(folder: string) {
  return {
    train: join(folder, 'train.tokens'),
    eval: join(folder, 'eval.tokens'),
    /** The adapter of the stage before. */
    start: join(folder, 'start.gguf'),
    /** The chat template, when it is not the model's own. */
    template: join(folder, 'template.jinja'),
    /** Prompts to compare on, and to sample replies to. */
    heldOut: join(folder, 'held-out.json'),
    prompts: join(folder, 'prompts.json'),
  }
}

/** The same, for a forecaster. */
export function gridFiles(folder: string) {
  return {
    train: join(folder, 'train.frames'),
    eval: join(folder, 'eval.frames'),
    start: join(folder, 'start.safetensors'),
  }
}

/** The files that a run's numbers depend on, of those that are there. */
export function listInputs(folder: string): string[] {
  const { train, eval: heldOut, start } = inputFiles(folder)
  return [train, heldOut, start, ...Object.values(gridFiles(folder))].filter((path) => existsSync(path))
}

export async function hashInputs(folder: string): Promise<string> {
  const hash = createHash('sha256')
  for (const path of listInputs(folder)) hash.update(await sha256OfFile(path))
  return hash.digest('hex')
}
