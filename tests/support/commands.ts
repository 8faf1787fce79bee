/** The command line's commands and flags, for checking the docs and hints that name them. */
import type { Command } from 'commander'
import { Output } from '../../src-main/hosts/cli/output'
import { buildProgram } from '../../src-main/hosts/cli/program'
import { Session } from '../../src-main/hosts/cli/session'

export const newProgram = () => buildProgram(new Session(new Output(false), new AbortController().signal))

/** The commands that can be run, each with its full name, such as `runs list`. */
export function commandsOf(parent: Command, prefix = ''): [name: string, command: Command][] {
  return parent.commands.flatMap((command): [string, Command][] =>
    command.commands.length > 0
      ? commandsOf(command, `${prefix}${command.name()} `)
      : [[prefix + command.name(), command]],
  )
}

const commands = commandsOf(newProgram())
const GLOBAL_FLAGS = ['--json', '--help', '--version']
const flagsIn = (text: string): string[] => text.match(/(?<![\w-])--[a-z][a-z-]*/g) ?? []
const startingWith = (words: string) => commands.filter(([name]) => `${words} `.startsWith(`${name} `))

function lacking(text: string, among: typeof commands): string[] {
  const known = [...GLOBAL_FLAGS, ...among.flatMap(([, { options }]) => options.map(({ long }) => long))]
  return flagsIn(text).filter((flag) => !known.includes(flag))
}

/**
 * The commands and flags that `text` names and that do not exist. A flag inside a quoted command must belong to that
 * command. Any other must belong to the command that `args` runs or, without `args`, to some command. A hint
 * that gives the recipe's key beside the flag serves every command.
 */
export function falseAdvice(text: string, args?: string[]): string[] {
  const quoted = /`(?:npx )?whetstone ([^`]*)`/g
  const inCommands = [...text.matchAll(quoted)].flatMap(([whole, words]) => {
    const named = startingWith(words!)
    return named.length > 0 || words!.startsWith('--') ? lacking(words!, named) : [whole]
  })
  const run =
    args && !text.includes('in a recipe') ? startingWith(args.filter((word) => word !== '--json').join(' ')) : commands
  // What is left in backticks and starts with a word is another program's command, with its own flags.
  const rest = text.replace(/`([^`]*)`/g, (_, code) => (code.startsWith('--') ? code : ''))
  return [...inCommands, ...lacking(rest, run)]
}
