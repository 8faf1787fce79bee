import { createInterface } from 'node:readline'
import type { Command } from 'commander'
import { type ChatReply, ChatRequest } from '../../../contract/chat'
import type { WhetstoneEvent } from '../../../contract/client'
import { calledFunction, type Message } from '../../../contract/dataset'
import { type Picture, withPicturesInWords } from '../../../contract/picture'
import { isRawText } from '../../../contract/methods'
import { resolveTarget } from '../../../services/targets'
import { withEncoder } from '../../../services/tasks/picture-prompts'
import { numberIn } from '../arguments'
import { imageOption, readImages, userMessage } from '../images'
import type { Session } from '../session'
import { oneLine } from '../text'

interface Options {
  prompt?: string
  image?: string[]
  adapter?: string
  system?: string
  temperature?: number
  maxTokens?: number
  seed?: number
  raw?: boolean
  tools?: boolean
}

type Ask = (messages: Message[], signal: AbortSignal) => Promise<ChatReply>

/**
 * Reads one message per line until the input ends. The first has `pictures`, and may then be empty. Ctrl-C cuts a reply
 * short, or exits when at the prompt.
 */
async function converse(session: Session, opening: Message[], pictures: Picture[], ask: Ask): Promise<void> {
  const terminal = process.stdin.isTTY === true && process.stderr.isTTY === true
  const lines = createInterface({ input: process.stdin, output: terminal ? process.stderr : undefined, terminal })
  let replying: AbortController | undefined
  let open = true
  lines.on('close', () => (open = false))
  lines.on('SIGINT', () => (replying ? replying.abort() : lines.close()))
  const prompt = () => open && terminal && lines.prompt()

  const messages = [...opening]
  const unsent = [...pictures]
  async function send(content: string): Promise<void> {
    messages.push(userMessage(content, unsent.splice(0)))
    replying = new AbortController()
    const { text, exchanges = [] } = await ask(messages, replying.signal)
    messages.push(...exchanges, { role: 'assistant', content: text })
    replying = undefined
  }
  const typed = lines[Symbol.asyncIterator]()
  session.onStop(() => {
    replying?.abort()
    lines.close()
  })
  if (terminal) session.output.tell('Type a message. Ctrl-C stops a reply, and Ctrl-D leaves.')
  if (terminal && pictures.length > 0) session.output.tell('Press Enter alone to ask the usual question.')
  try {
    prompt()
    for await (const content of typed) {
      if (session.signal.aborted) return
      if (content.trim() !== '' || unsent.length > 0) await send(content)
      prompt()
    }
    if (unsent.length > 0 && !terminal && !session.signal.aborted) await send('')
    // End the line, or the shell's prompt would be printed straight after ours.
    if (terminal) session.output.tell('')
  } finally {
    lines.close()
  }
}

export function addChat(program: Command, session: Session): void {
  const { output } = session
  const { shape } = ChatRequest
  program
    .command('chat')
    .description('chat with a run or a model')
    .argument('<target>', 'a run, RUN@STEP or a model')
    .option('--prompt <text>', 'answer this one message and exit')
    .addOption(imageOption('pictures to send with the first message'))
    .option('--adapter <path>', 'a GGUF adapter or a PEFT folder to put on the model')
    .option('--system <text>', 'a system prompt')
    .option('--temperature <number>', 'how varied the reply is; 0 takes the likeliest', numberIn(shape.temperature))
    .option('--max-tokens <count>', 'the longest reply', numberIn(shape.max_tokens))
    .option('--seed <number>', 'makes a reply repeatable', numberIn(shape.seed))
    .option('--raw', 'continue the text, with no chat template (the default for a text run)')
    .option('--no-raw', 'use the chat template')
    .option('--tools', "let it call the tools of the run's MCP servers")
    .action(async (target: string, options: Options) => {
      const { prompt, image, adapter, system, temperature, maxTokens, seed, raw, tools } = options
      const { app, signal } = session
      // Resolve the target first. `chat.reply` streams only text, so this is where a download shows its progress, and a
      // wrong name fails before the user types anything.
      const call = { signal, report: output.progress.bind(output) }
      const pictures = await readImages(session, image)
      const resolved = await resolveTarget(app.context, target, call, adapter)
      const { run } = resolved
      if (image) await withEncoder(app.context, resolved, { ...call, raw: raw ?? isRawText(run?.recipe.method) })

      const folder = tools && run?.recipe.mcp_folder
      if (folder)
        output.tell(`Its calls work on a new copy of ${folder} for each message. The folder itself is not changed.`)

      function onEvent(event: WhetstoneEvent): void {
        output.report(event)
        if (event.event === 'text' && !output.json) output.print(event.text)
        if (event.event !== 'exchange') return
        const [{ tool_calls }, content] = [event.exchange, withPicturesInWords(event.exchange)]
        output.tell(`  ${oneLine(tool_calls ? JSON.stringify(tool_calls.map(calledFunction)) : `→ ${content}`, 200)}`)
      }
      const ask: Ask = async (messages, signal) => {
        const request = { target, adapter, messages, temperature, max_tokens: maxTokens, seed, raw, tools }
        const reply = await session.client.chat(request, { signal, onEvent })
        output.result(reply, () => '')
        return reply
      }
      const opening: Message[] = system === undefined ? [] : [{ role: 'system', content: system }]
      if (prompt === undefined) await converse(session, opening, pictures, ask)
      else await ask([...opening, userMessage(prompt, pictures)], signal)
    })
}
