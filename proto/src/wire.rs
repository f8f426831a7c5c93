//! The gRPC messages and services, generated from `schema/`.

tonic::include_proto!("dfs");

impl Layout {
    /// Whole copies of each block.
    pub fn replicated(replicas: u32) -> Self {
        Self { scheme: Some(layout::Scheme::Replicas(replicas)) }
    }

    /// The number of copies; 0 for a directory.
    pub fn replicas(&self) -> u32 {
        match self.scheme {
            Some(layout::Scheme::Replicas(replicas)) => replicas,
            None => 0,
        }
    }
}

impl FileStatus {
    pub fn is_directory(&self) -> bool {
        self.kind() == FileKind::Directory
    }

    /// As in `drwxr-xr-t`.
    pub fn mode_text(&self) -> String {
        format!("{}{}", if self.is_directory() { 'd' } else { '-' }, permission_letters(self.mode))
    }
}

/// As in `rwxr-xr-t`.
pub fn permission_letters(mode: u32) -> String {
    const STICKY: u32 = 0o1000;
    let letter = |(index, letter): (usize, char)| match (mode & 0o400 >> index != 0, index) {
        (true, 8) if mode & STICKY != 0 => 't',
        (false, 8) if mode & STICKY != 0 => 'T',
        (true, _) => letter,
        (false, _) => '-',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}_{}", self.id, self.stamp)
    }
}
