/** The teacher's pass of a distillation. It comes before training, so the two models are never in memory together. */
import { setMaxListeners } from 'node:events'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { TeachJob } from '../../contract/workers/trainer'
import { readGguf } from '../../formats/gguf'
import { readModelSpec } from '../../models/supported'
import { limitsFor } from '../../sampling/completion/completer'
import { Scheduler } from '../../sampling/completion/scheduler'
import { ChatFormat } from '../../tokenization/chat-format'
import { openExamples, teacherFileOf, TeacherWriter } from '../../tokenization/teacher-file'
import { isUnanswered } from '../../tokenization/teacher-work'
import { type Example, TokenFile } from '../../tokenization/token-file'
import { openVocabulary } from '../../tokenization/vocabulary'
import { openTeacher } from '../teacher/open-teacher'
import { type ReplyRules, withReply } from '../teacher/replies'
import { withTopTokens } from '../teacher/top-tokens'

/**
 * Examples are computed and saved this many at a time. A pass goes on from the start of a window, so that they are
 * packed, and so rounded, as in an unbroken one.
 */
const WINDOW = 128

type Call = CallContext<Progress>

async function replyRulesOf({ engine, recipe }: TeachJob): Promise<ReplyRules> {
  using student = await openVocabulary(engine.model)
  return {
    max_new_tokens: recipe.max_new_tokens,
    max_length: Math.min(recipe.max_length, student.contextLength),
    vocabulary: readModelSpec(await readGguf(engine.model)).vocabulary,
    stopTokens: new ChatFormat(student).stopTokens,
  }
}

/** Loads the teacher, and adds what is missing to each of the files. */
async function fill(job: TeachJob, files: [TokenFile, TeacherWriter][], rules: ReplyRules, { signal, report }: Call) {
  const total = files.reduce((sum, [{ count }]) => sum + count, 0)
  function reportProgress(more: number): void {
    const done = files.reduce((sum, [, { length }]) => sum + length, Math.floor(more))
    report({ label: 'The teacher goes through the rows', done, total, unit: 'rows' })
  }
  reportProgress(0)
  // Each reply of a window listens for a cancellation.
  setMaxListeners(2 * WINDOW, signal)
  using teacher = await openTeacher(job, job.teacher)
  using scheduler = new Scheduler(teacher.model, limitsFor(teacher.model, rules.max_length))

  /** Writing a reply counts as half of the work on its row. */
  async function teachWindow(given: Example[]) {
    let written = 0
    async function answered(example: Example): Promise<Example> {
      if (!isUnanswered(example)) return example
      const whole = await withReply(scheduler, teacher, example, rules, signal)
      reportProgress(++written / 2)
      return whole
    }
    const replies = given.map(answered)
    // Even after a failure, no pass may outlive the model. A cancelled reply ends before its last pass does.
    await Promise.allSettled(replies)
    await scheduler.turns.take(() => {})
    const examples = await Promise.all(replies)
    const onExamples = (done: number) => reportProgress(done + (written / 2) * (1 - done / given.length))
    return withTopTokens(teacher, examples, { vocabulary: rules.vocabulary, signal, onExamples })
  }

  for (const [source, writer] of files) {
    while (writer.length < source.count) {
      const length = Math.min(WINDOW, source.count - writer.length)
      const taught = await teachWindow(Array.from({ length }, (_, offset) => source.read(writer.length + offset)))
      if (!taught.every(({ teacher }) => teacher.logProbabilities.every(Number.isFinite)))
        throw new WhetstoneError('bad_model', "The teacher's output is not a finite number.", 'Choose another teacher.')
      writer.append(taught)
    }
  }
}

function countCutReplies(source: TokenFile, { stopTokens }: ReplyRules): number {
  using taught = openExamples(teacherFileOf(source.path))
  let cut = 0
  for (let index = 0; index < source.count; index++)
    if (isUnanswered(source.read(index)) && !stopTokens.has(taught.read(index).tokens.at(-1)!)) cut++
  return cut
}

/** Completes the teacher's file beside each token file. If they are whole already, the teacher is not loaded. */
export async function teach(job: TeachJob, call: Call): Promise<{ cut: number }> {
  const writerFor = (source: TokenFile) => TeacherWriter.open(teacherFileOf(source.path), source.count, WINDOW)
  using data = TokenFile.open(job.train)
  using dataWriter = writerFor(data)
  using heldOut = job.eval === null ? null : TokenFile.open(job.eval)
  using heldOutWriter = heldOut && writerFor(heldOut)
  const files: [TokenFile, TeacherWriter][] = [[data, dataWriter]]
  if (heldOut) files.push([heldOut, heldOutWriter!])

  const rules = await replyRulesOf(job)
  if (files.some(([source, writer]) => writer.length < source.count)) await fill(job, files, rules, call)
  return { cut: files.reduce((sum, [source]) => sum + countCutReplies(source, rules), 0) }
}
