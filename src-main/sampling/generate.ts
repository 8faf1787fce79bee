/**
 * Samples many replies at once, as a prefix tree. A prefix that prompts share is computed once, or reused from the KV
 * cache of the previous turn. Replies to the same prompt share one sequence for as long as they draw the same tokens.
 */
import type { Random } from '../formats/random'
import { CacheFull, type Context, type Sequence } from './context'
import { Distribution } from './distribution'
import { Grammar } from './grammar'

export interface Request {
  prompt: number[]
  /** A GBNF grammar that constrains the reply. */
  grammar: string | undefined
  random: Random
}

export interface Reply {
  tokens: number[]
  logProbabilities: number[]
  /** True if the reply ends in a stop token, and false if it was cut off at `maxTokens`. */
  ended: boolean
}

export interface GenerateOptions {
  temperature: number
  maxTokens: number
  stopTokens: ReadonlySet<number>
  signal?: AbortSignal
}

const emptyReply = (): Reply => ({ tokens: [], logProbabilities: [], ended: false })

type Member = Request & { reply: Reply }

/** Replies that are identical so far, and so share a sequence. Their latest token is not yet in the KV cache. */
interface Branch {
  sequence: Sequence
  grammar: Grammar | undefined
  members: Member[]
}

function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) {
    const key = keyOf(item)
    groups.set(key, [...(groups.get(key) ?? []), item])
  }
  return groups
}

/**
 * Finds which of `others` shares the longest prefix with `prompt`, and the length of that prefix. The prompt's last
 * token never counts, since it must be decoded again to get its logits.
 */
function longestSharedPrefix<Other extends { tokens: number[] }>(
  prompt: number[],
  others: readonly Other[],
): [Other | undefined, number] {
  let best: [Other | undefined, number] = [undefined, 0]
  for (const other of others) {
    let length = 0
    while (length < prompt.length - 1 && prompt[length] === other.tokens[length]) length++
    if (length > best[1]) best = [other, length]
  }
  return best
}

class Tree {
  private readonly grammars = new Set<Grammar>()

  constructor(
    private readonly context: Context,
    private readonly options: GenerateOptions,
  ) {}

  async grow(members: Member[]): Promise<void> {
    const { context, options } = this
    try {
      let branches = await this.prefill(members)
      while (branches.length > 0) {
        options.signal?.throwIfAborted()
        const latest = branches.map(({ sequence, members }) => ({ sequence, token: members[0]!.reply.tokens.at(-1)! }))
        const logits = await context.advance(latest)
        branches = branches.flatMap((branch, index) => this.extend(branch, logits[index]!))
      }
    } catch (error) {
      context.clear()
      throw error
    } finally {
      for (const grammar of this.grammars) grammar[Symbol.dispose]()
    }
  }

  /** Prefills each distinct prompt, and draws the first token of every reply. */
  private async prefill(members: Member[]): Promise<Branch[]> {
    const { context } = this
    const groups = [...groupBy(members, ({ prompt, grammar }) => `${prompt.join()} ${grammar}`).values()]
    // Keep the useful prefixes from the previous call, and free the rest of the KV cache before adding to it.
    const old = context.sequences
    const kept = groups.map(([first]) => context.fork(...longestSharedPrefix(first!.prompt, old)))
    for (const sequence of old) context.release(sequence)

    const branches: Branch[] = []
    for (const [index, members] of groups.entries()) {
      const { prompt, grammar: text } = members[0]!
      const sequence = context.fork(...longestSharedPrefix(prompt, context.sequences))
      context.release(kept[index]!)
      const logits = await context.read(sequence, prompt.slice(sequence.tokens.length), this.options.signal)
      const grammar = text === undefined ? undefined : this.own(Grammar.parse(context.vocabulary, text))
      branches.push(...this.extend({ sequence, grammar, members }, logits))
    }
    return branches
  }

  /** Draws each member's next token. Returns a branch for each distinct token whose replies are not yet complete. */
  private extend({ sequence, grammar, members }: Branch, logits: Float32Array): Branch[] {
    const { temperature, maxTokens, stopTokens } = this.options
    const unconstrained = new Distribution(logits, temperature)
    let constrained: Distribution | undefined
    const byToken = groupBy(members, ({ random, reply }) => {
      let token = unconstrained.draw(random.next())
      // Masking the whole vocabulary is slow, so it is done only when the grammar rejects the first draw. Redrawing
      // from the masked logits gives the same distribution as masking first would.
      if (grammar && !grammar.allows(token)) {
        token = (constrained ??= new Distribution(grammar.mask(logits), temperature)).draw(random.next())
      }
      reply.tokens.push(token)
      reply.logProbabilities.push(unconstrained.logProbability(token))
      reply.ended = stopTokens.has(token)
      return token
    })

    const unfinished = [...byToken].filter(
      ([, [first]]) => !first!.reply.ended && first!.reply.tokens.length < maxTokens,
    )
    const branches = unfinished.map(([, members], index) => ({
      members,
      sequence: index === 0 ? sequence : this.context.fork(sequence),
      grammar: index === 0 ? grammar : grammar && this.own(grammar.clone()),
    }))
    branches.forEach((branch, index) => branch.grammar?.accept(unfinished[index]![0]))
    return branches
  }

  private own(grammar: Grammar): Grammar {
    this.grammars.add(grammar)
    return grammar
  }
}

/**
 * Splits members, in order, into batches that fit a KV cache of `cells` tokens even if every reply is `maxTokens` long.
 */
function batchesThatFit(members: Member[], cells: number, maxTokens: number): Member[][] {
  const all: Member[][] = []
  let used = 0
  for (const member of members) {
    const open = all.at(-1)
    const prompts = open?.map(({ prompt }) => ({ tokens: prompt })) ?? []
    used += member.prompt.length - longestSharedPrefix(member.prompt, prompts)[1] + maxTokens
    if (open && used <= cells) open.push(member)
    else {
      all.push([member])
      used = member.prompt.length + maxTokens
    }
  }
  return all
}

/**
 * Samples one reply for each request. The context must allow twice as many sequences as there are requests, plus one.
 */
export async function generate(
  context: Context,
  requests: readonly Request[],
  options: GenerateOptions,
): Promise<Reply[]> {
  const members = requests.map((request): Member => ({
    ...request,
    reply: emptyReply(),
  }))
  for (const batch of batchesThatFit(members, context.size.cells, options.maxTokens)) {
    // Sequences left by the previous call may hold duplicate copies of a prefix, so the KV cache can still overflow. A
    // failure clears the cache, so the second attempt fits.
    await new Tree(context, options).grow(batch).catch((error: unknown) => {
      if (!(error instanceof CacheFull)) throw error
      for (const member of batch) member.reply = emptyReply()
      return new Tree(context, options).grow(batch)
    })
  }
  return members.map(({ reply }) => reply)
}
