/** Switches a host's OpenAI-compatible server on and off. It listens for as long as it has a model to serve. */
import type { ApiServer, apiCalls } from '../../contract/calls/api'
import type { AppEvent } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Handlers } from '../../contract/protocol'
import type { Context } from '../../runtime/context'
import { currentKey, replaceKey } from './key'
import { isRemoved } from './served-model'
import type { OpenAiServer } from './server'

type Subscribe = (listener: (event: AppEvent) => void) => () => void

export class ApiService {
  private open: { server: OpenAiServer; unsubscribe: () => void } | undefined
  private changes: Promise<unknown> = Promise.resolve()
  private isClosed = false

  constructor(
    private readonly context: Context,
    private readonly subscribe: Subscribe,
  ) {}

  readonly handlers: Handlers<typeof apiCalls> = {
    'api.show': () => this.state(),
    'api.start': async ({ targets, port }, call) => {
      await this.change(async () => (await this.serverOn(port)).models.add(targets, call))
      const { server } = this.state()
      if (server) return server
      throw new WhetstoneError('cancelled', 'The server was closed as it started.', 'Start it again when ready.')
    },
    'api.stop': async ({ model }) => {
      await this.change(() => this.open?.server.models.remove(({ id }) => id === model))
      return this.state()
    },
    'api.replaceKey': async () => {
      await this.change(() => replaceKey(this.context.home))
      return this.state()
    },
  }

  /** Does not wait for a start in progress, which may be downloading a model. That start then fails. */
  async close(): Promise<void> {
    this.isClosed = true
    await this.closeServer()
  }

  private get models(): string[] {
    return this.open?.server.models.all.map(({ id }) => id) ?? []
  }

  private state(): { server: ApiServer | null } {
    const { open, models } = this
    if (!open || models.length === 0) return { server: null }
    return { server: { url: open.server.url, key: currentKey(this.context.home), models } }
  }

  /** Makes changes one at a time. After each, it drops what has been removed, and closes an empty server. */
  private change(work: () => Promise<void> | undefined): Promise<void> {
    const settle = async () => {
      if (this.isClosed) return this.closeServer()
      await this.open?.server.models.remove((served) => isRemoved(this.context, served))
      if (this.models.length === 0) await this.closeServer()
      this.context.emit({ name: 'api.changed', models: this.models })
    }
    const changed = this.changes.then(work).finally(settle)
    this.changes = changed.catch(() => {})
    return changed
  }

  private async serverOn(port: number | undefined): Promise<OpenAiServer> {
    if (!this.open) {
      // A key that cannot be read fails the start, and not each request after it.
      currentKey(this.context.home)
      // The server is imported lazily, so that a host that serves nothing does not load it into memory.
      const server = await (await import('./server')).OpenAiServer.listen(this.context, port)
      const unsubscribe = this.subscribe(({ name }) => {
        if (name === 'run.removed' || name === 'models.changed') this.change(() => undefined).catch(console.error)
      })
      this.open = { server, unsubscribe }
    }
    const { server } = this.open
    if (!port || port === server.port) return server
    throw new WhetstoneError('in_use', `The server already listens on port ${server.port}.`, 'Use that port.')
  }

  private async closeServer(): Promise<void> {
    const { open } = this
    this.open = undefined
    open?.unsubscribe()
    await open?.server[Symbol.asyncDispose]()
  }
}
