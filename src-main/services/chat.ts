import type { Calls } from '../contract/channels'
import type { ChatReply } from '../contract/chat'
import { isRawText } from '../contract/methods'
import type { Handlers } from '../contract/protocol'
import { templateSettingsOf } from '../contract/template-settings'
import { samplerFiles } from '../contract/workers/trainer'
import type { Context } from '../runtime/context'
import type { Supervisor, WorkerOf } from '../runtime/supervisor'
import { replyWithTools } from './agents/chat'
import { resolveTarget, systemPromptOf, type Target } from './targets'

/** Long enough to read a reply and type the next message. */
const defaultIdleMilliseconds = 3 * 60_000

/**
 * Keeps the host's one chat sampler loaded between replies. The process is ended when it is idle or the model changes,
 * since that is the only way to free all the memory of a model and its adapter.
 */
class WarmSampler {
  private current: { key: string; worker: WorkerOf<'sampler'> } | undefined
  private idleTimer: NodeJS.Timeout | undefined
  private queue: Promise<unknown> = Promise.resolve()

  constructor(
    private readonly supervisor: Supervisor,
    private readonly idleMilliseconds: number,
  ) {}

  /** Runs `work` after the replies ahead of it. A caller that cancels before its turn does not wait for them. */
  use(target: Target, signal: AbortSignal, work: (worker: WorkerOf<'sampler'>) => Promise<ChatReply>) {
    return new Promise<ChatReply>((resolve, reject) => {
      const leave = () => resolve({ text: '', stopped: false })
      if (signal.aborted) return leave()
      signal.addEventListener('abort', leave)
      const turn = async () => {
        if (signal.aborted) return
        clearTimeout(this.idleTimer)
        try {
          const worker = await this.workerFor(target)
          signal.removeEventListener('abort', leave)
          if (!signal.aborted) resolve(await work(worker))
        } finally {
          this.idleTimer = setTimeout(() => this.current?.worker[Symbol.dispose](), this.idleMilliseconds).unref()
        }
      }
      this.queue = this.queue.then(turn).catch(reject)
    })
  }

  private async workerFor({ model, trained }: Target): Promise<WorkerOf<'sampler'>> {
    const key = JSON.stringify([model.sha256, model.path, trained])
    if (this.current?.key !== key || !this.current.worker.alive) {
      await this.current?.worker[Symbol.asyncDispose]()
      this.current = { key, worker: this.supervisor.start('sampler') }
    }
    return this.current.worker
  }
}

export function chatHandlers(
  context: Context,
  { idleMilliseconds = defaultIdleMilliseconds } = {},
): Handlers<Pick<Calls, 'chat.reply'>> {
  const sampler = new WarmSampler(context.supervisor, idleMilliseconds)
  return {
    async 'chat.reply'({ target: reference, adapter, tools, ...given }, { signal, report }) {
      const target = await resolveTarget(context, reference, { signal }, adapter)
      const content = given.raw ? undefined : systemPromptOf(target.run)
      const opening = content && given.messages[0]!.role !== 'system' ? [{ role: 'system' as const, content }] : []
      const request = { ...given, messages: [...opening, ...given.messages] }
      if (tools) return replyWithTools(context, target, request, { signal, report })
      return sampler.use(target, signal, (worker) => {
        const raw = request.raw ?? isRawText(target.run?.recipe.method)
        const { threads } = context.supervisor
        const input = {
          ...request,
          ...samplerFiles(target.model.path, target.trained),
          ...templateSettingsOf(target.run, target.model),
          raw,
          threads,
        }
        return worker.call('reply', input, { signal, onUpdate: report })
      })
    },
  }
}
