//! Runs /bin/true for each line of input, and answers with an empty line.

use std::io::{self, Write};

use sbx::{Manager, Policy, Spec};

fn main() -> io::Result<()> {
    let manager = Manager::new(&Policy::new()?)?;
    let mut stdout = io::stdout();
    while io::stdin().read_line(&mut String::new())? > 0 {
        let output = manager.run(&Spec::new("/bin/true"))?;
        assert!(output.success(), "{output:?}");
        drop(output);
        stdout.write_all(b"\n")?;
        stdout.flush()?;
    }
    Ok(())
}
