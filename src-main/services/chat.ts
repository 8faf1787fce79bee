import type { Calls } from '../contract/channels'
import type { ChatReply } from '../contract/chat'
import { isRawText } from '../contract/methods'
import type { Handlers } from '../contract/protocol'
import { samplerFiles } from '../contract/workers/trainer'
import type { Context } from '../runtime/context'
import type { Supervisor, WorkerOf } from '../runtime/supervisor'
import { replyWithTools } from './agents/chat'
import { replyAboutPictures } from './picture-reply'
import { currentRun } from './runs/orphans'
import { comparedWith, resolveTarget, systemPromptOf, type Target, templateSettingsOfTarget } from './targets'
import { habitsOf } from './tasks/habits'
import { hasPictures, withEncoder, withQuestion } from './tasks/picture-prompts'

/** Long enough to read a reply and type the next message. */
const defaultIdleMilliseconds = 3 * 60_000

type Writer = 'sampler' | 'completer'

/**
 * Keeps the host's one chat worker loaded between replies. The process is ended when it is idle or the model changes,
 * since that is the only way to free all the memory of a model and its adapter.
 */
class WarmWriter {
  private current: { key: string; worker: WorkerOf<Writer> } | undefined
  private idleTimer: NodeJS.Timeout | undefined
  private queue: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly supervisor: Supervisor,
    private readonly idleMilliseconds: number,
  ) {}

  /** Runs `work` after the replies ahead of it. A caller that cancels before its turn does not wait for them. */
  use<Name extends Writer>(
    name: Name,
    target: Target,
    signal: AbortSignal,
    work: (worker: WorkerOf<Name>) => Promise<ChatReply>,
  ) {
    return new Promise<ChatReply>((resolve, reject) => {
      const leave = () => resolve({ text: '', stopped: false })
      if (signal.aborted) return leave()
      signal.addEventListener('abort', leave)
      const turn = async () => {
        if (signal.aborted) return
        clearTimeout(this.idleTimer)
        try {
          const worker = await this.workerFor(name, target)
          signal.removeEventListener('abort', leave)
          if (!signal.aborted) resolve(await work(worker))
        } finally {
          this.idleTimer = setTimeout(() => this.current?.worker[Symbol.dispose](), this.idleMilliseconds).unref()
        }
      }
      this.queue = this.queue.then(turn).catch(reject)
    })
  }

  private async workerFor<Name extends Writer>(name: Name, { model, trained }: Target): Promise<WorkerOf<Name>> {
    const key = JSON.stringify([name, model.sha256, model.path, trained])
    if (this.current?.key !== key || !this.current.worker.alive) {
      await this.current?.worker[Symbol.asyncDispose]()
      this.current = { key, worker: this.supervisor.start<Writer>(name) }
    }
    return this.current.worker as WorkerOf<Name>
  }
}

export function chatHandlers(
  context: Context,
  { idleMilliseconds = defaultIdleMilliseconds } = {},
): Handlers<Pick<Calls, 'chat.reply'>> {
  const writer = new WarmWriter(context.supervisor, idleMilliseconds)
  return {
    async 'chat.reply'({ target: reference, adapter, tools, question_from, ...given }, { signal, report }) {
      let target = await resolveTarget(context, reference, { signal }, adapter)
      const raw = given.raw ?? isRawText(target.run?.recipe.method)
      const content = given.raw ? undefined : systemPromptOf(target.run)
      const opening = content && given.messages[0]!.role !== 'system' ? [{ role: 'system' as const, content }] : []
      const request = { ...given, messages: [...opening, ...given.messages] }
      if (hasPictures(request)) {
        const asker = question_from === undefined ? target.run : currentRun(context, question_from)
        target = comparedWith(asker, await withEncoder(context, target, { signal, report: () => {}, raw }))
        request.messages = withQuestion(request.messages, (await habitsOf(context, asker)).question)
      }
      if (tools) return replyWithTools(context, target, request, { signal, report })
      const input = () => ({
        ...request,
        ...samplerFiles(target.model.path, target.trained),
        ...templateSettingsOfTarget(target),
        raw,
        threads: context.supervisor.threads,
      })
      const options = { signal, onUpdate: report }
      const { device, kernels } = { ...target.run?.recipe }
      return hasPictures(request)
        ? writer.use('completer', target, signal, (worker) =>
            replyAboutPictures(worker, { ...input(), device, kernels }, options),
          )
        : writer.use('sampler', target, signal, (worker) => worker.call('reply', input(), options))
    },
  }
}
