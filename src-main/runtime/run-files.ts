import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { checkpointName } from '../contract/checkpoint'
import { hashOf } from './file-hashes'
import type { Home } from './home'

/** The paths of a run's files. They are derived and never stored, so they stay valid when the home folder moves. */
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
    /** A marker file that exists from the moment that the user removes the run until its folder has been deleted. */
    removed: join(home.locks, `${run}.removed`),
  }
}

/** The paths of a run's own copies of its training inputs. The model is not copied. */
export function inputFiles(folder: string) {
  return {
    train: join(folder, 'train.tokens'),
    eval: join(folder, 'eval.tokens'),
    /** Variations of the training rows, for a run whose data could be augmented. */
    variations: join(folder, 'variations.tokens'),
    /** The previous stage's adapter, which this run starts from. */
    start: join(folder, 'start.gguf'),
    /** The chat template, when it is not the model's own. */
    template: join(folder, 'template.jinja'),
    /** `heldOut` holds the prompts for Compare, and `prompts` those for the sample replies made during training. */
    heldOut: join(folder, 'held-out.json'),
    prompts: join(folder, 'prompts.json'),
    /** The system prompt, the tools and a few tokenized prompts, which an export carries and is checked on. */
    trainedPrompts: join(folder, 'trained-prompts.json'),
    /** For a run on conversations: its task, the held-out rows to score, and the keys of all the held-out prompts. */
    task: join(folder, 'task.json'),
    heldOutRows: join(folder, 'held-out-rows.jsonl'),
    heldOutKeys: join(folder, 'held-out-keys.json'),
    /** The hash of the data that the held-out rows came from, which must be unchanged for them to be corrected. */
    source: join(folder, 'source.json'),
  }
}

/** The paths of a forecast run's inputs, which take the place of `inputFiles`. */
export function gridFiles(folder: string) {
  return {
    train: join(folder, 'train.frames'),
    eval: join(folder, 'eval.frames'),
    start: join(folder, 'start.safetensors'),
  }
}

/** Lists the existing input files that a run's numerical results depend on. */
export function listInputs(folder: string): string[] {
  const { train, eval: heldOut, variations, start } = inputFiles(folder)
  return [train, heldOut, variations, start, ...Object.values(gridFiles(folder))].filter((path) => existsSync(path))
}

export async function hashInputs(folder: string): Promise<string> {
  const hash = createHash('sha256')
  for (const path of listInputs(folder)) hash.update((await hashOf(path)) ?? '')
  return hash.digest('hex')
}
