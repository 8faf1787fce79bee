import type { TeacherCost, TeachJob } from '../../contract/workers/trainer'
import { layerTotal } from '../../models/model-spec'
import { DEFAULT_LIMITS } from '../../sampling/completion/scheduler'
import { measureTeaching, withAssumedReply } from '../../tokenization/teacher-work'
import { TokenFile } from '../../tokenization/token-file'
import { loadedBytes } from '../memory'
import { microBatches, packRows } from '../packing'
import { openTeacher } from '../teacher/open-teacher'
import { FORWARD_COST, MAX_TIMED_TOKENS, timeBatch, truncateRow } from './estimate'

const SAMPLED_ROWS = 32
/** The cost of a token of a reply that is written among others, relative to a LoRA forward and backward pass. */
const WRITE_COST = 1

/** Times a micro-batch through a few of the teacher's layers, and scales that up to its whole pass. */
export async function estimateTeacher(job: TeachJob, signal: AbortSignal): Promise<TeacherCost> {
  const { recipe } = job
  using data = TokenFile.open(job.train)
  using heldOut = job.eval === null ? null : TokenFile.open(job.eval)
  using teacher = await openTeacher(job, job.teacher)
  const { model, limits } = teacher
  const work = measureTeaching(data, recipe)

  const sample = Array.from({ length: Math.min(SAMPLED_ROWS, data.count) }, (_, index) =>
    truncateRow({ index, examples: [withAssumedReply(data.read(index), work.replyTokens)] }, MAX_TIMED_TOKENS),
  )
  const [timed] = microBatches(sample, limits)
  // The student's layers to adapt may be ones that the teacher lacks.
  const time = await timeBatch(model, { ...recipe, targets: undefined }, timed!, signal)
  const { tree, targets } = packRows(timed!)
  const perToken =
    (time.layer * model.spec.layers.length) / timed!.reduce((sum, row) => sum + row.examples[0]!.tokens.length, 0)
  const perPlace = time.rest / targets.length
  const reading = FORWARD_COST * (perToken * (work.read + work.prompts) + perPlace * work.places)
  const writing = WRITE_COST * (perToken + perPlace) * work.written

  const cells = Math.min(work.prompts + work.written, (DEFAULT_LIMITS.replies * work.read) / data.count)
  const cache = 4 * layerTotal(model.spec, 'cacheFloats') * cells
  return {
    seconds: Math.ceil((reading + writing) * (1 + (heldOut?.count ?? 0) / data.count)),
    mb: Math.round((loadedBytes(model) + model.minBytes(tree.tokens.length) + cache) / 2 ** 20),
  }
}
