import { type AppEvent, type Calls, calls } from '../contract/channels'
import {
  type CallOptions,
  type Handler,
  type Handlers,
  type Input,
  type Output,
  parseInput,
  type Update,
} from '../contract/protocol'
import type { Context } from '../runtime/context'
import { type Home, openHome } from '../runtime/home'
import type { Launcher } from '../runtime/mpi-launcher'
import { sweepScratch } from '../runtime/scratch'
import { Supervisor } from '../runtime/supervisor'
import { WarmWorker } from '../runtime/warm-worker'
import { agentHandlers } from '../services/agents/handlers'
import { benchHandlers } from '../services/bench'
import { chatHandlers } from '../services/chat'
import { comparisonHandlers } from '../services/comparisons'
import { datasetHandlers } from '../services/datasets/handlers'
import { doctorHandlers } from '../services/doctor'
import { exportHandlers } from '../services/exports/handlers'
import { forecastHandlers } from '../services/forecasts/handlers'
import { modelHandlers } from '../services/models/handlers'
import { ApiService } from '../services/openai/service'
import { checkOutField, type OutputRequest } from '../services/output/guard'
import { pictureHandlers } from '../services/pictures'
import { predictionHandlers } from '../services/predictions/handlers'
import { runHandlers } from '../services/runs/handlers'
import { RunQueue } from '../services/runs/queue'
import { recipeHandlers } from '../services/runs/recipes'
import { scoreHandlers } from '../services/scores/handlers'
import { settingsHandlers } from '../services/settings/handlers'
import { resolveTarget } from '../services/targets'
import { Watcher } from '../services/watcher'
import { openDatabase } from '../store/database'
import { blameDatabase } from '../store/health'

/** All the services, opened on one home folder. Each host (CLI, desktop or web) opens one App. */
export interface App {
  home: Home
  context: Context
  handlers: Handlers<Calls>
  /** Validates `input` and calls the handler directly, in this process. */
  call: <Name extends keyof Calls>(
    name: Name,
    input: Input<Calls[Name]>,
    options?: CallOptions<Update<Calls[Name]>>,
  ) => Promise<Output<Calls[Name]>>
  /** Listens to the app's events. Returns a function that unsubscribes. */
  subscribe: (listener: (event: AppEvent) => void) => () => void
  /** Saves and pauses this host's runs, and ends its workers. */
  close: () => Promise<void>
}

/** Makes every call check its output's place first, and report a damaged database as that. */
function guarded(context: Context, handlers: Handlers<Calls>): Handlers<Calls> {
  type AnyHandler = (input: OutputRequest, call: unknown) => unknown
  const guard = (handler: AnyHandler) => async (input: OutputRequest, call: unknown) => {
    try {
      checkOutField(context, input)
      return await handler(input, call)
    } catch (error) {
      throw blameDatabase(context.db, error)
    }
  }
  const entries = Object.entries(handlers) as [string, AnyHandler][]
  return { ...handlers, ...Object.fromEntries(entries.map(([name, handler]) => [name, guard(handler)])) }
}

export function openApp(options: { home?: string; launcher?: Launcher | undefined } = {}): App {
  const home = openHome(options.home)
  const listeners = new Set<(event: AppEvent) => void>()
  const supervisor = new Supervisor(home, options.launcher)
  const context: Context = {
    home,
    db: openDatabase(home.database),
    supervisor,
    grids: new WarmWorker(supervisor, 'grids'),
    emit: (event) => listeners.forEach((listener) => listener(event)),
    resolveTarget: (name, signal) => resolveTarget(context, name, { signal }),
  }
  const watcher = new Watcher(context)
  const queue = new RunQueue(context, watcher)

  const subscribe: App['subscribe'] = (listener) => {
    listeners.add(listener)
    watcher.start()
    return () => void listeners.delete(listener)
  }

  const api = new ApiService(context, subscribe)
  const chat = chatHandlers(context)
  const handlers = guarded(context, {
    ...modelHandlers(context),
    ...datasetHandlers(context),
    ...pictureHandlers(context),
    ...runHandlers(context, queue, watcher),
    ...recipeHandlers(context),
    ...agentHandlers(context),
    ...forecastHandlers(context),
    ...scoreHandlers(context),
    ...predictionHandlers(context),
    ...chat,
    ...comparisonHandlers(context, chat),
    ...exportHandlers(context),
    ...api.handlers,
    ...settingsHandlers(context),
    ...benchHandlers(context),
    ...doctorHandlers(context),
  })
  const swept = sweepScratch(home)

  let closing: Promise<void> | undefined
  const close = async () => {
    await api.close()
    await queue.close()
    await swept
    watcher.close()
    await context.supervisor[Symbol.asyncDispose]()
    context.db.close()
  }

  return {
    home,
    context,
    handlers,
    async call(name, input, { signal = new AbortController().signal, onUpdate = () => {} } = {}) {
      const handler = handlers[name] as Handler<Calls[typeof name]>
      return handler(parseInput(calls, name, input) as never, { signal, report: onUpdate })
    },
    subscribe,
    close: () => (closing ??= close()),
  }
}
