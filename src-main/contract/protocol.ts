/**
 * The RPC protocol between all of Whetstone's processes: renderer to host (IPC or WebSocket), and host to worker. A
 * call has an input, any number of updates while it runs, and one output or failure. The caller may cancel it.
 */
import { z } from 'zod'
import { Failure, toFailure, WhetstoneError } from './errors'

export interface CallSchema {
  input: z.ZodType
  update?: z.ZodType
  output: z.ZodType
}
export type CallMap = Record<string, CallSchema>

export type Input<Call extends CallSchema> = z.input<Call['input']>
export type Output<Call extends CallSchema> = z.output<Call['output']>
export type Update<Call extends CallSchema> = Call extends { update: z.ZodType } ? z.output<Call['update']> : never

/** What a handler receives along with its input. */
export interface CallContext<Report> {
  /** Aborted when the caller cancels or goes away. The handler may throw, or finish early with a result. */
  signal: AbortSignal
  /** Sends an update to the caller. */
  report: (update: Report) => void
}

export type Handler<Call extends CallSchema> = (
  input: z.output<Call['input']>,
  context: CallContext<Update<Call>>,
) => Output<Call> | Promise<Output<Call>>
export type Handlers<Calls extends CallMap> = { [Name in keyof Calls]: Handler<Calls[Name]> }

export interface CallOptions<Report> {
  signal?: AbortSignal
  onUpdate?: (update: Report) => void
}

export const Request = z.discriminatedUnion('type', [
  z.object({ type: z.literal('call'), id: z.number(), name: z.string(), input: z.unknown().optional() }),
  z.object({ type: z.literal('cancel'), id: z.number() }),
])
export type Request = z.infer<typeof Request>

export const Reply = z.discriminatedUnion('type', [
  z.object({ type: z.literal('update'), id: z.number(), update: z.unknown() }),
  z.object({ type: z.literal('output'), id: z.number(), output: z.unknown() }),
  z.object({ type: z.literal('failure'), id: z.number(), failure: Failure }),
])
export type Reply = z.infer<typeof Reply>

/** A worker sends this message every second, so that its host can tell when it has hung. */
export const HEARTBEAT = 'heartbeat'
/** A host sends this message to ask a worker to exit. */
export const LEAVE = 'leave'

interface PendingCall {
  schema: CallSchema
  onUpdate: ((update: never) => void) | undefined
  resolve: (output: never) => void
  reject: (error: unknown) => void
  release: () => void
}

/** The client side. The transport passes each reply to `receive`, and calls `close` when the other side is gone. */
export class Caller<Calls extends CallMap> {
  private readonly pending = new Map<number, PendingCall>()
  private nextId = 1
  private closedBy: WhetstoneError | undefined

  constructor(
    private readonly calls: Calls,
    private readonly send: (request: Request) => void,
  ) {}

  call<Name extends keyof Calls & string>(
    name: Name,
    input: Input<Calls[Name]>,
    { signal, onUpdate }: CallOptions<Update<Calls[Name]>> = {},
  ): Promise<Output<Calls[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.closedBy) throw this.closedBy
      signal?.throwIfAborted()
      const id = this.nextId++
      const cancel = () => this.send({ type: 'cancel', id })
      signal?.addEventListener('abort', cancel)
      const release = () => {
        this.pending.delete(id)
        signal?.removeEventListener('abort', cancel)
      }
      this.pending.set(id, { schema: this.calls[name]!, onUpdate, resolve, reject, release })
      this.send({ type: 'call', id, name, input })
    })
  }

  receive(reply: Reply): void {
    const call = this.pending.get(reply.id)
    if (!call) return
    try {
      if (reply.type === 'update') return call.onUpdate?.(call.schema.update?.parse(reply.update) as never)
      if (reply.type === 'output') call.resolve(call.schema.output.parse(reply.output) as never)
      else call.reject(WhetstoneError.from(reply.failure))
    } catch (error) {
      // The caller has stopped listening to this call, so cancel the work behind it.
      this.send({ type: 'cancel', id: reply.id })
      call.reject(error)
    }
    call.release()
  }

  /** Fails every call in flight, and every later one, with the reason. */
  close(reason: WhetstoneError): void {
    this.closedBy ??= reason
    for (const call of this.pending.values()) {
      call.release()
      call.reject(reason)
    }
  }
}

/** The server side, for one caller. It validates every message and every input that it receives. */
export class Responder<Calls extends CallMap> {
  private readonly running = new Map<number, AbortController>()

  constructor(
    private readonly calls: Calls,
    private readonly handlers: Handlers<Calls>,
    private readonly send: (reply: Reply) => void,
    /** Receives errors that no code expected, with their stacks, for the log. */
    private readonly onUnexpected: (error: unknown) => void = console.error,
  ) {}

  receive(message: unknown): void {
    const request = Request.safeParse(message).data
    if (request?.type === 'cancel') this.running.get(request.id)?.abort()
    else if (request) void this.answer(request.id, request.name, request.input)
  }

  /** Cancels every call in flight. */
  close(): void {
    for (const controller of this.running.values()) controller.abort()
  }

  private async answer(id: number, name: string, input: unknown): Promise<void> {
    const controller = new AbortController()
    this.running.set(id, controller)
    try {
      const parsed = parseInput(this.calls, name, input)
      const handler = this.handlers[name] as (input: unknown, context: CallContext<unknown>) => unknown
      const report = (update: unknown) => this.send({ type: 'update', id, update })
      this.send({ type: 'output', id, output: await handler(parsed, { signal: controller.signal, report }) })
    } catch (error) {
      const failure = toFailure(error)
      if (failure.code === 'internal') this.onUnexpected(error)
      this.send({ type: 'failure', id, failure })
    } finally {
      this.running.delete(id)
    }
  }
}

export function parseInput(calls: CallMap, name: string, input: unknown): unknown {
  const hint = 'Correct it. In the app, reload the page.'
  if (!Object.hasOwn(calls, name)) throw new WhetstoneError('bad_request', `There is no call "${name}".`, hint)
  const parsed = calls[name]!.input.safeParse(input)
  if (parsed.success) return parsed.data
  throw new WhetstoneError('bad_request', `Bad input for "${name}": ${z.prettifyError(parsed.error)}`, hint)
}
