import type { Command } from 'commander'
import type { Diagnosis } from '../../../contract/system'
import type { Session } from '../session'
import { size, table } from '../text'

const megabytes = (amount: number) => size(amount * 2 ** 20)
const room = ({ free_mb, total_mb }: Diagnosis['disk']) => `${megabytes(free_mb)} free of ${megabytes(total_mb)}`

function describeDiagnosis(diagnosis: Diagnosis): string {
  const facts = table([
    ['Whetstone', `${diagnosis.version}, on Node ${diagnosis.node}`],
    ['Home', diagnosis.home],
    ...diagnosis.devices.map(({ kind, name, memory_mb }) => ['Device', `${kind}: ${name}, ${megabytes(memory_mb)}`]),
    ['Kernels', diagnosis.kernels],
    ['Threads', String(diagnosis.threads)],
    ['Memory', room(diagnosis.memory)],
    ['Disk', room(diagnosis.disk)],
  ])
  const problems = diagnosis.problems.map(({ message, hint }) => `Problem: ${message}\n${hint}`)
  return [facts, ...(problems.length > 0 ? problems : ['Nothing is missing.'])].join('\n\n')
}

export function addDoctor(program: Command, session: Session): void {
  program
    .command('doctor')
    .description('show devices, kernels, memory and disk, and what to do about anything missing')
    .action(async () => {
      const diagnosis = await session.call('system.doctor', {})
      session.output.result(diagnosis, () => describeDiagnosis(diagnosis))
    })
}
