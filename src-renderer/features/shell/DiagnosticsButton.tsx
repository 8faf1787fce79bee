import type { Diagnosis } from '@contract/system'
import { useQuery } from '@tanstack/react-query'
import { Cpu, TriangleAlert } from 'lucide-react'
import { useState } from 'react'
import { diagnosisQuery } from '../../api/queries'
import { Dialog } from '../../components/Dialog'
import { formatMegabytes } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Facts, Loaded } from '../../components/Page'
import { Term } from '../../components/Tip'

function Report({ devices, kernels, threads, memory, disk, home, version, problems }: Diagnosis) {
  const free = ({ free_mb, total_mb }: Diagnosis['disk']) =>
    `${formatMegabytes(free_mb)} free of ${formatMegabytes(total_mb)}`
  return (
    <>
      {problems.map(({ message, hint }) => (
        <Notice key={message} tone="warning" title={message} detail={hint} />
      ))}
      <Facts
        rows={[
          ...devices.map(({ kind, name }): [string, string] => [kind === 'cpu' ? 'Processor' : 'Graphics', name]),
          ['Threads', threads],
          [<Term means="The set of CPU instructions that training uses here.">Kernels</Term>, kernels],
          ['Memory', free(memory)],
          ['Disk', free(disk)],
          ['Stored in', <code>{home}</code>],
          ['Version', version],
        ]}
      />
    </>
  )
}

/** A sidebar button that opens the same report as `whetstone doctor`. */
export function DiagnosticsButton() {
  const [open, setOpen] = useState(false)
  const diagnosis = useQuery({ ...diagnosisQuery, enabled: open, staleTime: 0 })
  return (
    <>
      <button className="entry" title="This computer" onClick={() => setOpen(true)}>
        {diagnosis.data?.problems.length ? <TriangleAlert className="caution" /> : <Cpu />}
        <span className="label">This computer</span>
      </button>
      {open && (
        <Dialog title="This computer" onClose={() => setOpen(false)}>
          <Loaded query={diagnosis}>{(report) => <Report {...report} />}</Loaded>
        </Dialog>
      )}
    </>
  )
}
