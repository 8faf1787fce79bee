/** `/v1/chat/completions`: writes replies as OpenAI's `ChatCompletion` and `ChatCompletionChunk`. */
import type { TokenLogprob } from '../../contract/workers/completer'
import { chatJobs, ChatRequest, unusedChatFields } from './chat-request'
import type { Job, Written } from './completers'
import { type Choice, type Endpoint, randomId } from './endpoint'
import { parseRequest } from './fields'
import { sentPictures } from './messages'

const logprobsOf = (content: TokenLogprob[] | undefined) => (content ? { content, refusal: null } : null)

const callsOf = ({ tool_calls }: Written) =>
  tool_calls.map((call) => ({
    id: randomId('call_'),
    type: 'function',
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
  }))

function whole(completion: Written) {
  const { text, reasoning, logprobs, finish_reason, confidence } = completion
  const tool_calls = callsOf(completion)
  const message = {
    role: 'assistant',
    content: text === '' && tool_calls.length > 0 ? null : text,
    refusal: null,
    ...(reasoning && { reasoning_content: reasoning }),
    ...(tool_calls.length > 0 && { tool_calls }),
  }
  return { message, logprobs: logprobsOf(logprobs), finish_reason, confidence }
}

const chunk = (delta: object, more = {}) => ({ delta, logprobs: null, finish_reason: null, ...more })

/** As with OpenAI, a call's first chunk has its id and name, and its arguments follow. */
function closing(completion: Written) {
  const calls = callsOf(completion).flatMap(({ function: { name, arguments: given }, ...call }, index) => [
    chunk({ tool_calls: [{ index, ...call, function: { name, arguments: '' } }] }),
    chunk({ tool_calls: [{ index, function: { arguments: given } }] }),
  ])
  const { finish_reason, confidence } = completion
  return [...calls, chunk({}, { finish_reason, confidence })]
}

const choiceFor = (job: Job): Choice => ({
  job,
  whole,
  opening: () => [chunk({ role: 'assistant', content: '' })],
  part({ text, reasoning, logprobs }) {
    const delta = { ...(text && { content: text }), ...(reasoning && { reasoning_content: reasoning }) }
    return [chunk(delta, { logprobs: logprobsOf(logprobs) })]
  },
  closing,
})

export const chatEndpoint: Endpoint<ChatRequest> = {
  names: { id: 'chatcmpl-', whole: 'chat.completion', chunk: 'chat.completion.chunk' },
  parse: (body) => parseRequest(ChatRequest, body),
  unused: unusedChatFields,
  pictures: ({ messages }) => sentPictures(messages),
  choices: (request, served, pictures) => chatJobs(request, served, pictures).map(choiceFor),
}
