import { rm } from 'node:fs/promises'
import { toFailure } from '../../contract/errors'
import { isRawText } from '../../contract/methods'
import type { Run } from '../../contract/run'
import { samplerFiles, type Trained } from '../../contract/workers/trainer'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { templateSettingsOfRun } from '../../store/models'
import { insertSampling } from '../../store/measurements'
import { addWarning } from '../../store/runs'
import { readPrompts } from './integrity'

const REPLY_TOKENS = 96

/** Answers a run's sample prompts in a process of its own, so that training neither waits for it nor fails with it. */
export class SampleReplies {
  private work = Promise.resolve()
  private waiting = 0

  constructor(
    private readonly context: Context,
    private readonly run: Run,
    private readonly model: string,
    private readonly signal: AbortSignal,
  ) {}

  /** Queues a snapshot of the weights. If sampling falls behind, all but the newest and that of step 0 are skipped. */
  add(step: number, trained: Trained): void {
    this.waiting++
    this.work = this.work
      .then(async () => {
        try {
          if ((--this.waiting === 0 || step === 0) && !this.signal.aborted) await this.answer(step, trained)
        } catch (error) {
          if (!this.signal.aborted)
            addWarning(this.context.db, this.run.run, `No sample replies could be made. ${toFailure(error).message}`)
        }
        await rm(trained.path, { force: true })
      })
      .catch(() => {})
  }

  finished(): Promise<void> {
    return this.work
  }

  private async answer(step: number, trained: Trained): Promise<void> {
    const { db, home, supervisor } = this.context
    const { run: id, recipe } = this.run
    const files = runFiles(home, id)
    const prompts = await readPrompts(files.prompts)
    const settings = {
      ...templateSettingsOfRun(db, this.run),
      temperature: 0,
      max_tokens: REPLY_TOKENS,
      raw: isRawText(recipe.method),
      threads: supervisor.threads,
    }
    await using sampler = supervisor.start('sampler', { log: files.log })
    const replies = []
    for (const messages of prompts.slice(0, recipe.sample_replies)) {
      const request = { ...samplerFiles(this.model, trained), ...settings, messages }
      const { text } = await sampler.call('reply', request, { signal: this.signal })
      this.signal.throwIfAborted()
      replies.push({ prompt: messages.at(-1)!.content, reply: text })
    }
    insertSampling(db, id, { step, replies })
  }
}
