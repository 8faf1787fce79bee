import type { Rejection, TaskRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { Recipe } from '../../contract/recipe'
import { type EnvironmentInfo, type EnvironmentSettings, judgeCalls } from '../../contract/workers/environment'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import type { WorkerOf } from '../../runtime/supervisor'
import type { EnvironmentSession } from '../common/episode-runner'
import { approvedServers } from './consent'
import { type JudgeModel, openJudgeModel } from './judge-model'

/** Added to `tool_seconds` for the heartbeat timeout, to allow for a process that is busy starting. */
const GRACE_SECONDS = 10

/** The progress to report before `open`, which can take minutes if a server has to be downloaded or never answers. */
export function startingProgress({ environment }: Recipe): Progress {
  const label = environment === 'mcp' ? 'Waiting for the MCP servers to start' : 'Starting the environment'
  return { label, done: 0, total: null, unit: 'rows' }
}

/** A recipe's environment, in a process of its own that is started again when it dies. */
export class EnvironmentProcess implements AsyncDisposable {
  traits!: EnvironmentInfo
  private current: { worker: WorkerOf<'environment'>; ready: Promise<EnvironmentInfo> } | undefined
  private lastEpisodeId = 0
  private closed = false

  private constructor(
    private readonly context: Context,
    private readonly settings: EnvironmentSettings,
    private readonly judge: JudgeModel | undefined,
    private readonly scratch: AsyncDisposable,
    private readonly log: string | undefined,
  ) {}

  /** `sees` says whether the agent's model reads pictures. */
  static async open(
    context: Context,
    recipe: Recipe,
    signal: AbortSignal,
    { log, sees = false }: { log?: string | undefined; sees?: boolean } = {},
  ): Promise<EnvironmentProcess> {
    const { environment, tool_seconds, tools, mcp_folder, mcp_reset, judge, judge_model } = recipe
    const servers = await approvedServers(context, recipe)
    const judgeModel =
      environment === 'mcp' && judge ? await openJudgeModel(context, judge, judge_model, signal) : undefined
    const scratch = await scratchFolder(context.home)
    const settings = { environment, tool_seconds, tools, mcp_folder, mcp_reset, judge, servers }
    const opened = new EnvironmentProcess(
      context,
      { ...settings, sees, scratch: scratch.path },
      judgeModel,
      scratch,
      log,
    )
    const onAbort = () => void opened[Symbol.asyncDispose]()
    signal.addEventListener('abort', onAbort)
    try {
      signal.throwIfAborted()
      opened.traits = await opened.ensureWorker().ready
      return opened
    } catch (error) {
      await opened[Symbol.asyncDispose]()
      throw error
    } finally {
      signal.removeEventListener('abort', onAbort)
    }
  }

  get pids(): number[] {
    const pid = this.current?.worker.pid
    return [...(pid === undefined ? [] : [pid]), ...(this.judge?.pids ?? [])]
  }

  /** Returns the tasks that the environment cannot run or score, each with the reason. */
  async check(tasks: TaskRow[]): Promise<Rejection[]> {
    return (await this.ensureWorker().worker.call('check', { tasks })).unfit
  }

  /** Starts an episode. Its session is tied to the current process, and fails if that process dies. */
  readonly reset = async (task: TaskRow): Promise<EnvironmentSession> => {
    const { worker, ready } = this.ensureWorker()
    await ready
    const episode = ++this.lastEpisodeId
    const close = () =>
      worker.call('close', { episode }).then(
        () => {},
        () => {},
      )
    try {
      return {
        opening: await worker.call('reset', { episode, task }),
        step: (action, manner) => worker.call('step', { episode, action, ...manner }),
        solution: async () => (await worker.call('solution', { episode })).actions,
        close,
      }
    } catch (error) {
      await close()
      throw error
    }
  }

  /** Returns the running worker, and starts one first if there is none. */
  private ensureWorker() {
    if (this.closed)
      throw new WhetstoneError('cancelled', 'The environment has been closed.', 'Start again when ready.')
    if (this.current?.worker.alive) return this.current
    const heartbeatTimeoutSeconds = this.settings.tool_seconds + GRACE_SECONDS
    const worker = this.context.supervisor.start('environment', { log: this.log, heartbeatTimeoutSeconds })
    worker.answer(judgeCalls, {
      judge: async (question, { signal }) => ({ answer: await this.judge!.ask(question, { signal }) }),
    })
    const ready = worker.call('open', this.settings)
    ready.catch(() => worker.shutDown())
    return (this.current = { worker, ready })
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.closed = true
    await Promise.all([this.current?.worker.shutDown(), this.judge?.[Symbol.asyncDispose]()])
    await this.scratch[Symbol.asyncDispose]()
  }
}
