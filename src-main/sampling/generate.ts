/**
 * Samples many replies at once, as a prefix tree. A prefix that prompts share is computed once, or reused from the KV
 * cache of the previous turn. Replies to the same prompt share one sequence for as long as they draw the same tokens.
 */
import type { Random } from '../formats/random'
import { cutBeforeTile } from '../formats/tile-tokens'
import { CacheFull, type Context, type ContextSize, type Sequence } from './context'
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

/**
 * A chat template may end a prompt with this many tokens, such as an empty block of reasoning, that it leaves out when
 * it lays out the next turn.
 */
const UNSETTLED_TOKENS = 8

const emptyReply = (): Reply => ({ tokens: [], logProbabilities: [], ended: false })

type Member = Request & { reply: Reply }

/** Replies that are identical so far, and so share a sequence. Their latest token is not yet in the KV cache. */
interface Branch {
  sequence: Sequence
  grammar: Grammar | undefined
  members: Member[]
}

/** A prompt that is yet to be read, and a sequence that holds as much of it as is known. */
interface Unread {
  prompt: number[]
  members: Member[]
  kept: Sequence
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
 * How many tokens `prompt` shares with `other`, in whole tiles. Its last never counts, since that is decoded again for
 * its logits.
 */
function sharedLength(prompt: number[], other: number[]): number {
  let length = 0
  while (length < prompt.length - 1 && prompt[length] === other[length]) length++
  return cutBeforeTile(prompt, length)
}

/** Finds the sequence from which the longest prefix of `prompt` can be forked, and the length of that prefix. */
function bestSource(context: Context, prompt: number[]): [Sequence | undefined, number] {
  let best: [Sequence | undefined, number] = [undefined, 0]
  for (const sequence of context.sequences) {
    const length = sharedLength(prompt, sequence.tokens)
    if (length > best[1] && context.canFork(sequence, length)) best = [sequence, length]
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
    const sources = groups.map(([first]) => bestSource(context, first!.prompt))
    const useful = new Set(sources.flatMap(([source]) => source ?? []))
    for (const sequence of context.sequences) if (!useful.has(sequence)) context.release(sequence)
    const unread = groups.map((members, index) => ({
      prompt: members[0]!.prompt,
      members,
      kept: context.fork(...sources[index]!),
    }))
    for (const sequence of useful) context.release(sequence)

    const branches: Branch[] = []
    while (unread.length > 0) {
      const { prompt, members, kept } = unread.shift()!
      const text = members[0]!.grammar
      const sequence = context.fork(...bestSource(context, prompt))
      context.release(kept)
      if (context.isRecurrent) await this.forkOnTheWay(sequence, prompt, unread)
      const logits = await context.read(sequence, prompt.slice(sequence.tokens.length), this.options.signal)
      const grammar = text === undefined ? undefined : this.own(Grammar.parse(context.vocabulary, text))
      branches.push(...this.extend({ sequence, grammar, members }, logits))
    }
    return branches
  }

  /**
   * A recurrent sequence can be forked only whole. So this reads most of `prompt`, and stops to fork wherever a later
   * prompt parts from it. It leaves one more fork near the end, for a next turn that does not repeat the reply's tokens.
   */
  private async forkOnTheWay(sequence: Sequence, prompt: number[], later: readonly Unread[]): Promise<void> {
    const { context, options } = this
    const parting = (other: Unread) => Math.min(sharedLength(other.prompt, prompt), prompt.length - 1)
    const stops = groupBy(
      later.filter((other) => parting(other) > other.kept.tokens.length),
      parting,
    )
    const settled = Math.max(sequence.tokens.length, cutBeforeTile(prompt, prompt.length - UNSETTLED_TOKENS))
    const ahead = [...new Set([...stops.keys(), settled])].filter((stop) => stop >= sequence.tokens.length)
    for (const stop of ahead.sort((one, other) => one - other)) {
      const tokens = prompt.slice(sequence.tokens.length, stop)
      if (tokens.length > 0) await context.read(sequence, tokens, options.signal)
      if (stop === settled) context.fork(sequence)
      for (const other of stops.get(stop) ?? []) {
        context.release(other.kept)
        other.kept = context.fork(sequence)
      }
    }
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
 * Splits members, in order, into batches that fit the context even if every reply is `maxTokens` long. A batch needs two
 * sequences for each member, and one more.
 */
function batchesThatFit(members: Member[], { cells, sequences }: ContextSize, maxTokens: number): Member[][] {
  const all: Member[][] = []
  let used = 0
  for (const member of members) {
    const open = all.at(-1)
    const shared = Math.max(0, ...(open ?? []).map(({ prompt }) => sharedLength(member.prompt, prompt)))
    used += member.prompt.length - shared + maxTokens
    if (open && used <= cells && 2 * (open.length + 1) < sequences) open.push(member)
    else {
      all.push([member])
      used = member.prompt.length + maxTokens
    }
  }
  return all
}

/** Samples one reply for each request. */
export async function generate(
  context: Context,
  requests: readonly Request[],
  options: GenerateOptions,
): Promise<Reply[]> {
  const members = requests.map((request): Member => ({
    ...request,
    reply: emptyReply(),
  }))
  for (const batch of batchesThatFit(members, context.size, options.maxTokens)) {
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
