/**
 * Samples many replies at once, as a tree. Whatever prompts have in common is computed once, or found in the cache from
 * the turn before, and replies share one sequence for as long as they draw the same tokens.
 */
import type { Random } from '../formats/random'
import { CacheFull, type Context, type Sequence } from './context'
import { Distribution } from './distribution'
import { Grammar } from './grammar'

export interface Request {
  prompt: number[]
  /** In GBNF. */
  grammar: string | undefined
  random: Random
}

export interface Reply {
  tokens: number[]
  logProbabilities: number[]
  /** True when its last token is a stop token. */
  ended: boolean
}

export interface GenerateOptions {
  temperature: number
  mostTokens: number
  stopTokens: ReadonlySet<number>
  signal?: AbortSignal
}

const emptyReply = (): Reply => ({ tokens: [], logProbabilities: [], ended: false })

type Member = Request & { reply: Reply }

/** Replies that are the same so far. Their latest token is not in the sequence yet. */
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

/** The longest beginning of `prompt` that one of `others` has. The last token is left out, since its logits are needed. */
function longestShared<Other extends { tokens: number[] }>(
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
      let branches = await this.readPrompts(members)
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

  private async readPrompts(members: Member[]): Promise<Branch[]> {
    const { context } = this
    const groups = [...groupBy(members, ({ prompt, grammar }) => `${prompt.join()} ${grammar}`).values()]
    // Take what is of use from the last call, and free the rest before anything is added.
    const old = context.sequences
    const kept = groups.map(([first]) => context.fork(...longestShared(first!.prompt, old)))
    for (const sequence of old) context.release(sequence)

    const branches: Branch[] = []
    for (const [index, members] of groups.entries()) {
      const { prompt, grammar: text } = members[0]!
      const sequence = context.fork(...longestShared(prompt, context.sequences))
      context.release(kept[index]!)
      const logits = await context.read(sequence, prompt.slice(sequence.tokens.length), this.options.signal)
      const grammar = text === undefined ? undefined : this.own(Grammar.parse(context.vocabulary, text))
      branches.push(...this.extend({ sequence, grammar, members }, logits))
    }
    return branches
  }

  /** Draws each member's next token, and returns a branch for each token that does not end its replies. */
  private extend({ sequence, grammar, members }: Branch, logits: Float32Array): Branch[] {
    const { temperature, mostTokens, stopTokens } = this.options
    const whole = new Distribution(logits, temperature)
    let allowed: Distribution | undefined
    const byToken = groupBy(members, ({ random, reply }) => {
      let token = whole.draw(random.next())
      // Drawing again from what is allowed gives the same odds as masking first would, and is seldom needed.
      if (grammar && !grammar.allows(token)) {
        token = (allowed ??= new Distribution(grammar.mask(logits), temperature)).draw(random.next())
      }
      reply.tokens.push(token)
      reply.logProbabilities.push(whole.logProbability(token))
      reply.ended = stopTokens.has(token)
      return token
    })

    const going = [...byToken].filter(([, [first]]) => !first!.reply.ended && first!.reply.tokens.length < mostTokens)
    const branches = going.map(([, members], index) => ({
      members,
      sequence: index === 0 ? sequence : this.context.fork(sequence),
      grammar: index === 0 ? grammar : grammar && this.own(grammar.clone()),
    }))
    branches.forEach((branch, index) => branch.grammar?.accept(going[index]![0]))
    return branches
  }

  private own(grammar: Grammar): Grammar {
    this.grammars.add(grammar)
    return grammar
  }
}

/** Divides members, in order, into lots that fit the cache however long their replies are. */
function lots(members: Member[], cells: number, mostTokens: number): Member[][] {
  const all: Member[][] = []
  let used = 0
  for (const member of members) {
    const open = all.at(-1)
    const prompts = open?.map(({ prompt }) => ({ tokens: prompt })) ?? []
    used += member.prompt.length - longestShared(member.prompt, prompts)[1] + mostTokens
    if (open && used <= cells) open.push(member)
    else {
      all.push([member])
      used = member.prompt.length + mostTokens
    }
  }
  return all
}

/** The context needs room for twice as many sequences as there are requests, and one more. */
export async function generate(
  context: Context,
  requests: readonly Request[],
  options: GenerateOptions,
): Promise<Reply[]> {
  const members = requests.map((request): Member => ({
    ...request,
    reply: emptyReply(),
  }))
  for (const lot of lots(members, context.size.cells, options.mostTokens)) {
    // What the last call left may hold equal tokens twice. A failure empties the cache, and then the lot does fit.
    await new Tree(context, options).grow(lot).catch((error: unknown) => {
      if (!(error instanceof CacheFull)) throw error
      for (const member of lot) member.reply = emptyReply()
      return new Tree(context, options).grow(lot)
    })
  }
  return members.map(({ reply }) => reply)
}
