/**
 * The job `distill`: a teacher that was tuned on all the slots' rows teaches a student, which has the answers of only
 * the first 100. Each form of distillation is compared with `sft` on those 100.
 */
import { join } from 'node:path'
import { chosenParts, readRows } from './parts.js'

const LABELLED_ROWS = 100

/** `set` changes the parts that are named, and not those that they build on. `run` is a teacher that is tuned already. */
export async function benchDistill({ whetstone, once, train, writeRows }, options) {
  const { folder, model, teacher: teacherModel, run, set } = options
  const [data, heldOut] = ['train', 'eval'].map((part) => join(folder, `slots_${part}.jsonl`))
  const rows = readRows(data)
  const labelled = writeRows('slots-labelled', rows.slice(0, LABELLED_ROWS))
  const unanswered = rows.slice(LABELLED_ROWS).map(({ prompt }) => ({ prompt }))
  const both = [labelled, writeRows('slots-prompts', unanswered)]
  // No run holds rows out, so none is chosen on the rows that score it, and each learns from all of its own.
  const common = { eval_fraction: 0, seed: Number(options.seed) }

  const teacher = async () => run ?? (await parts.teacher()).run
  const taught = async () => ({ ...common, method: 'distill', teacher: await teacher(), data: both })
  const parts = {
    teacher: (changes) => train({ ...common, model: teacherModel, data, seed: 0 }, changes),
    sft: (changes) => train({ ...common, model, data: labelled }, changes),
    distill: async (changes) => train({ ...(await taught()), model }, changes),
    // A student learns only about the tokens that it writes, so this one starts from the run of `sft`.
    on_policy: async (changes) =>
      train({ ...(await taught()), on_policy: true, from: (await parts.sft()).run }, changes),
  }
  const scoreOf = (target) =>
    once(['eval', target, heldOut], () => {
      const { metrics, intervals } = whetstone('eval', target, '--data', heldOut, '--metric', 'json_exact')
      return { value: metrics.json_exact, interval: intervals.json_exact }
    })

  const points = (share) => Number((100 * share).toFixed(1))
  for (const part of chosenParts(Object.keys(parts), options.part)) {
    const result = part === 'teacher' && run ? { run } : await parts[part](set)
    const { value, interval } = await scoreOf(result.run)
    const baseline = ['teacher', 'sft'].includes(part) ? undefined : await scoreOf((await parts.sft()).run)
    console.table({
      [part]: {
        run: result.run,
        json_exact: points(value),
        interval: interval.map(points).join(' to '),
        ...(baseline && { 'over sft': points(value - baseline.value) }),
        ...(result.minutes && { minutes: Number(result.minutes.toFixed(1)), 'peak MB': result.peak_mb }),
      },
    })
  }
}
