import { type Command, Option } from 'commander'
import { z } from 'zod'
import { absolute } from '../../../api/paths'
import { numberIn } from '../arguments'
import type { Session } from '../session'
import { count } from '../text'

interface Options {
  heldOut?: boolean
  save?: string
  as: 'sft' | 'dpo'
  minReward?: number
}

export function addEpisodes(program: Command, session: Session): void {
  const { output } = session
  program
    .command('episodes <run>')
    .description("print an agent's episodes as JSON Lines, or save the good ones as a dataset")
    .addOption(new Option('--held-out', 'print the episodes of the held-out tasks').conflicts('save'))
    .option('--save <file>', 'write the good episodes as rows to train on')
    .addOption(new Option('--as <method>', 'the method that the rows are for').choices(['sft', 'dpo']).default('sft'))
    .option(
      '--min-reward <number>',
      'the minimum reward of a good episode; by default, the best in its group',
      numberIn(z.number()),
    )
    .action(async (run: string, { heldOut, save, as, minReward }: Options) => {
      if (save !== undefined) {
        const { path, rows } = await session.call('episodes.save', {
          run,
          method: as,
          min_reward: minReward,
          out: absolute(save),
        })
        return output.result({ path, rows }, () => `Wrote ${count(rows, 'row')} to ${path}.`)
      }
      const onUpdate = (episode: object) => output.print(`${JSON.stringify(episode)}\n`)
      await session.app.call('episodes.list', { run, held_out: heldOut }, { signal: session.signal, onUpdate })
    })
}
