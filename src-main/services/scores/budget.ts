/**
 * Decides how many held-out rows a run scores. It goes by token counts and never by a clock, so that a recipe scores the
 * same rows on every machine. The unit of cost is one token of training.
 */
import type { Model } from '../../contract/model'
import { picturesIn, type Vision } from '../../contract/picture'
import type { Recipe } from '../../contract/recipe'
import { evaluationInterval } from '../../contract/schedules'
import { rankingMetric } from '../../contract/scoring-recipe'
import type { Prompt, TaskSpec } from '../../contract/task'
import { Epochs } from '../../datasets/batches'
import { inputFiles } from '../../runtime/run-files'
import { areaOfTile, tilesOf } from '../../tokenization/pictures/tiles'
import { withAssumedReply } from '../../tokenization/teacher-work'
import { TokenFile } from '../../tokenization/token-file'
import type { GoodPrompt } from './good-prompt'

/** The cost of one token: of a prompt, of a label that is chosen, and of a reply that is written among others. */
const [READ_COST, LABEL_COST, WRITE_COST] = [0.42, 0.8, 2]
/** Scoring may cost this share of the training, which is under a quarter of the two together. */
const SHARE_OF_TRAINING = 0.32
/** However short the run, scoring may cost this much, and covers this many rows. */
const [MIN_BUDGET, MIN_ROWS] = [6000, 8]
const SAMPLED_ROWS = 256
const CHARACTERS_PER_TOKEN = 4

/** The mean size of a file's rows, in tokens. */
export interface RowSizes {
  rows: number
  /** The opening that all the rows share, such as a system prompt. It is computed once for many rows. */
  shared: number
  /** The rest of the prompt. */
  prompt: number
  answer: number
}

/**
 * Measures a sample of the rows of a token file. A row's answer is its last run of trained tokens. One that a teacher
 * has yet to write counts as `replyTokens` long.
 */
function measureRows(path: string, replyTokens: number): RowSizes {
  using file = TokenFile.open(path)
  const count = Math.min(file.count, SAMPLED_ROWS)
  const read = Array.from({ length: count }, (_, index) => file.read(Math.floor((index * file.count) / count)))
  const sample = read.map((example) => withAssumedReply(example, replyTokens))
  const first = sample[0]!.tokens
  let [shared, prompt, answer] = [first.length, 0, 0]
  for (const { tokens, trained } of sample) {
    const end = trained.lastIndexOf(1) + 1
    const start = trained.lastIndexOf(0, end - 1) + 1
    const parting = tokens.findIndex((token, position) => token !== first[position])
    shared = Math.min(shared, start, parting < 0 ? Infinity : parting)
    prompt += start / count
    answer += (end - start) / count
  }
  return { rows: file.count, shared, prompt: prompt - shared, answer }
}

export interface Workload {
  recipe: Recipe
  task: Pick<TaskSpec, 'kind' | 'max_tokens'>
  train: RowSizes
  /** `rows` counts the held-out rows that the run has kept for scoring. */
  heldOut: RowSizes
  goodPrompt: Pick<GoodPrompt, 'size'> & { pictureTokens?: number }
  /** The mean cost of encoding a row's pictures. The run pays it once, so scoring finds them encoded. */
  encoding?: number
}

/**
 * Measures `encoding` on some rows. A layer of the encoder has about 12 × width² weights, and a patch costs one product
 * with each. A token of training costs two with each weight of the model.
 */
export function encodingCost(
  rows: Prompt[],
  { parameters }: Pick<Model, 'parameters'>,
  vision: Vision | undefined,
): number {
  if (!vision) return 0
  const setting = (name: string) => vision.settings[`clip.vision.${name}`]!
  const tiles = rows.flatMap(({ messages }) => picturesIn(messages)).flatMap((picture) => tilesOf(picture, vision))
  const areas = new Map(tiles.map((tile) => [tile.name, areaOfTile(tile)]))
  const pixels = [...areas.values()].reduce((total, area) => total + area, 0)
  const weights = 12 * setting('embedding_length') ** 2 * setting('block_count')
  return ((pixels / rows.length / setting('patch_size') ** 2) * weights) / (2 * parameters)
}

/** Measures the token files in a run's `folder`. */
export function measureFiles(folder: string, keptRows: number): Pick<Workload, 'train' | 'heldOut'> {
  const files = inputFiles(folder)
  const heldOut = measureRows(files.eval, 1)
  return { train: measureRows(files.train, Math.ceil(heldOut.answer)), heldOut: { ...heldOut, rows: keptRows } }
}

/**
 * Returns how many rows to score after `stepsTaken` steps, or after all of them, and what that costs as a share of the
 * steps. A run with `best_metric` scores the same rows at each evaluation, which is paid for on top of the budget.
 */
export function planScoring(workload: Workload, stepsTaken?: number): { rows: number; costShare: number } {
  const { recipe, task, train, heldOut, goodPrompt, encoding = 0 } = workload
  const epochs = new Epochs(train.rows, recipe)
  const isRanked = rankingMetric(recipe) !== undefined
  const steps = isRanked ? epochs.steps : (stepsTaken ?? epochs.steps)
  const training = steps * (train.shared + (train.rows / epochs.stepsInEpoch) * (train.prompt + train.answer))

  const reading = READ_COST * heldOut.prompt
  const costOfRow = (replyTokens: number) =>
    reading +
    (task.kind === 'labels' ? LABEL_COST * heldOut.answer : WRITE_COST * Math.min(replyTokens, task.max_tokens))
  // An untuned model often writes up to the limit. One that has been shown a few answers writes a little more than they.
  const [trained, untuned, prompted] = [costOfRow(heldOut.answer), costOfRow(Infinity), costOfRow(1.5 * heldOut.answer)]
  const once =
    READ_COST * (3 * heldOut.shared + goodPrompt.size / CHARACTERS_PER_TOKEN + (goodPrompt.pictureTokens ?? 0))
  const eachRow = trained + untuned + prompted

  const budget = SHARE_OF_TRAINING * (training + encoding * (train.rows + heldOut.rows))
  const affordable = Math.floor((Math.max(MIN_BUDGET, budget) - once) / eachRow)
  const rows = Math.min(heldOut.rows, recipe.score_rows ?? Math.max(MIN_ROWS, affordable))
  const earlierEvaluations = isRanked ? Math.ceil(steps / evaluationInterval(recipe, epochs)) - 1 : 0
  return { rows, costShare: (once + rows * (eachRow + earlierEvaluations * trained)) / training }
}
