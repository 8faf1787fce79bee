/** The client that the package's `open()` returns, and that the command line's commands call. */
import type { Calls } from '../../contract/channels'
import type { ChatMessage, ChatRequest, PredictRequest, Whetstone } from '../../contract/client'
import { WhetstoneError } from '../../contract/errors'
import type { Input } from '../../contract/protocol'
import type { App } from '../app'
import { absolute, locateRecipe, resolvePaths } from '../paths'
import { checkRequest, type Operation, Operations } from './operations'
import { follow, watch } from './training'

/** Makes a call whose input the caller wrote. Its paths are read as those of a recipe are. */
function send<Name extends keyof Calls>({ call }: Operation, name: Name, request: Input<Calls[Name]>) {
  checkRequest(request, name)
  return call(name, resolvePaths(request, '.') as Input<Calls[Name]>)
}

/** `data` is never a name on the hub here, even when it looks like one. */
function predict(operation: Operation, request: PredictRequest) {
  checkRequest(request, 'predictions.create')
  const files = Object.entries({ data: request.data, out: request.out }).flatMap(([key, path]) =>
    typeof path === 'string' ? [[key, absolute(path)] as const] : [],
  )
  return send(operation, 'predictions.create', { ...request, ...Object.fromEntries(files) })
}

async function withImagesRead({ call }: Operation, message: ChatMessage): Promise<ChatMessage> {
  // A program in plain JavaScript may pass anything. The call itself refuses a message that is not an object.
  if (message?.images === undefined) return message
  const { images, pictures = [], ...rest } = message
  if (!Array.isArray(images) || images.some((path) => typeof path !== 'string'))
    throw new WhetstoneError('bad_request', '"images" is not a list of paths.', 'Write it as ["photo.jpg"].')
  const added = await Promise.all(images.map((path) => call('pictures.add', { path: absolute(path) })))
  return { ...rest, pictures: [...added, ...pictures] }
}

async function chat(operation: Operation, request: ChatRequest) {
  checkRequest(request, 'chat.reply', 'prompt', 'images')
  const { app, signal, emit } = operation
  const { prompt, images, messages = [], ...settings } = request
  const isAsked = prompt !== undefined || (images !== undefined && images.length !== 0)
  const asked = isAsked ? [...messages, { role: 'user' as const, content: prompt ?? '', images }] : messages
  if (asked.length === 0)
    throw new WhetstoneError('bad_request', 'There is nothing to reply to.', 'Give a prompt or some messages.')
  return app.call(
    'chat.reply',
    { ...settings, messages: await Promise.all(Array.from(asked, (each) => withImagesRead(operation, each))) },
    {
      signal,
      onUpdate: ({ text, exchange }) => emit(exchange ? { event: 'exchange', exchange } : { event: 'text', text }),
    },
  )
}

/** An empty list would hide that the home has runs which its database has lost. */
async function listRuns({ call }: Operation) {
  const { runs, warning } = await call('runs.list', {})
  if (warning && runs.length === 0) throw WhetstoneError.from(warning)
  return { runs, ...(warning && { warning }) }
}

/** Makes a client of `app`. Closing the client closes the app. */
export function createClient(app: App): Whetstone {
  const operations = new Operations(app)
  const close = () => operations.close()
  return {
    home: app.home.root,
    train: (recipe, { name, ...options } = {}) =>
      operations.run(options, async (operation) =>
        follow(operation, await operation.call('runs.start', { recipe: locateRecipe(recipe), name })),
      ),
    resume: (run, options = {}) =>
      operations.run(options, async (operation) => follow(operation, await operation.call('runs.resume', { run }))),
    estimate: (recipe, options = {}) =>
      operations.run(options, ({ call }) => call('runs.estimate', { recipe: locateRecipe(recipe) })),
    evaluate: (request, options = {}) =>
      operations.run(options, (operation) => send(operation, 'scores.evaluate', request)),
    predict: (request, options = {}) => operations.run(options, (operation) => predict(operation, request)),
    chat: (request, options = {}) => operations.run(options, (operation) => chat(operation, request)),
    export: (request, options = {}) =>
      operations.run(options, (operation) => send(operation, 'exports.create', request)),
    consent: (request) => operations.run({}, (operation) => send(operation, 'mcp.review', request)),
    api: {
      start: (request, options = {}) => operations.run(options, (operation) => send(operation, 'api.start', request)),
      stop: (model) => operations.run({}, ({ call }) => call('api.stop', { model })),
    },
    runs: {
      list: () => operations.run({}, listRuns),
      show: (run) => operations.run({}, ({ call }) => call('runs.show', { run })),
      results: (run) => operations.run({}, ({ call }) => call('results.show', { run })),
      watch: (run, options = {}) => operations.run(options, (operation) => watch(operation, run)),
      remove: (run) => operations.run({}, ({ call }) => call('runs.remove', { run }).then(() => ({ removed: run }))),
    },
    models: {
      list: () => operations.run({}, ({ call }) => call('models.list', {})),
      add: (request, options = {}) => operations.run(options, (operation) => send(operation, 'models.add', request)),
    },
    close,
    [Symbol.asyncDispose]: close,
  }
}
