import { rm } from 'node:fs/promises'
import type { ChatReply } from '../../contract/chat'
import type { Message } from '../../contract/dataset'
import { toFailure } from '../../contract/errors'
import { isRawText } from '../../contract/methods'
import { picturesIn, shownPrompt } from '../../contract/picture'
import type { Run } from '../../contract/run'
import { samplerFiles, type Trained } from '../../contract/workers/trainer'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { templateSettingsOfRun } from '../../store/models'
import { insertSampling } from '../../store/measurements'
import { addWarning } from '../../store/runs'
import { replyAboutPictures } from '../picture-reply'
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
    const { db, home } = this.context
    const { run: id, recipe } = this.run
    const prompts = (await readPrompts(runFiles(home, id).prompts)).slice(0, recipe.sample_replies)
    const written = await this.write(prompts, trained)
    this.signal.throwIfAborted()
    const replies = prompts.map((messages, index) => ({ ...shownPrompt(messages), reply: written[index]!.text }))
    insertSampling(db, id, { step, replies })
  }

  private async write(prompts: Message[][], trained: Trained): Promise<ChatReply[]> {
    const { db, home, supervisor } = this.context
    const { run: id, recipe } = this.run
    const [{ log }, { signal }] = [runFiles(home, id), this]
    const settings = {
      ...samplerFiles(this.model, trained),
      ...templateSettingsOfRun(db, this.run),
      temperature: 0,
      max_tokens: REPLY_TOKENS,
      raw: isRawText(recipe.method),
      threads: supervisor.threads,
    }
    if (picturesIn(prompts.flat()).length > 0) {
      // The trainer has encoded these pictures already, and the replies share their passes.
      await using completer = supervisor.start('completer', { log })
      const { device, kernels } = recipe
      const request = { ...settings, device, kernels }
      return await Promise.all(
        prompts.map((messages) => replyAboutPictures(completer, { ...request, messages }, { signal })),
      )
    }
    await using sampler = supervisor.start('sampler', { log })
    const replies = []
    for (const messages of prompts) replies.push(await sampler.call('reply', { ...settings, messages }, { signal }))
    return replies
  }
}
