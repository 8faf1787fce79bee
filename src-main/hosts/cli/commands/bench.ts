import { type Command, InvalidArgumentError, Option } from 'commander'
import { BenchRequest, Shape } from '../../../contract/bench'
import { DeviceChoice, KernelChoice } from '../../../contract/recipe'
import { numberIn } from '../arguments'
import type { Session } from '../session'
import { count, size, table } from '../text'

function parseBatch(text: string): BenchRequest['batch'] {
  const rows = text.split(',').map((row) => /^\s*(\d+)\+(\d+)\s*$/.exec(row) ?? [])
  const batch = rows.map(([, prompt, reply]) => ({ prompt: Number(prompt), reply: Number(reply) }))
  if (BenchRequest.shape.batch.safeParse(batch).success) return batch
  throw new InvalidArgumentError(
    'List up to 256 rows as PROMPT+REPLY, each from 1 to 65,536 tokens, such as 18+8,25+20.',
  )
}

export function addBench(program: Command, session: Session): void {
  const { shape } = BenchRequest
  program
    .command('bench')
    .description('time training steps on this machine, with random weights and no download')
    .addOption(new Option('--shape <name>', 'the model to imitate').choices(Shape.options))
    .option('--layers <count>', "override the shape's number of layers", numberIn(shape.layers))
    .option('--tokens <count>', 'the length of the one row in a step', numberIn(shape.tokens))
    .addOption(
      new Option('--batch <rows>', "several rows in a step, by their prompts' and replies' lengths, as 18+8,25+20")
        .argParser(parseBatch)
        .conflicts('tokens'),
    )
    .addOption(new Option('--method <method>', 'with dpo, the row is a pair').choices(shape.method.unwrap().options))
    .option('--rank <rank>', 'the LoRA rank', numberIn(shape.rank))
    .option('--steps <count>', 'how many steps to time; the fastest is reported', numberIn(shape.steps))
    .addOption(new Option('--device <device>', 'where to compute').choices(DeviceChoice.options))
    .addOption(new Option('--kernels <kernels>', 'which CPU kernels to use').choices(KernelChoice.options))
    .option('--max-memory-mb <size>', 'the memory to stay within', numberIn(shape.max_memory_mb))
    .action(async ({ maxMemoryMb, ...options }: Partial<BenchRequest> & { maxMemoryMb?: number }) => {
      const result = await session.call('system.bench', { ...options, max_memory_mb: maxMemoryMb })
      const megabytes = (amount: number | null) => (amount === null ? null : size(amount * 2 ** 20))
      for (const warning of result.warnings) session.output.tell(`Warning: ${warning}`)
      session.output.result(result, () =>
        table([
          [
            'Device',
            result.device === 'cpu'
              ? `cpu, ${result.kernels} kernels, ${count(result.threads, 'thread')}`
              : result.device,
          ],
          ['Model', count(result.parameters, 'parameter')],
          ['Step', `${result.seconds.toFixed(2)} s`],
          ['Speed', `${result.tokens_per_second.toFixed(1)} tokens a second, ${count(result.gflops)} GFLOP/s`],
          ['Memory', megabytes(result.peak_mb)],
          ['GPU memory', megabytes(result.device_mb)],
        ]),
      )
    })
}
