variable "binary" {
  description = "The lobbynode binary. A new build is rolled out by the next apply."
  type        = string

  validation {
    condition     = try(fileexists(var.binary), false)
    error_message = "binary must be the path of a lobbynode binary; make build writes bin/lobbynode."
  }
}

variable "dir" {
  description = "Settings, data and logs go in DIR/cluster, which destroy deletes."
  type        = string
  default     = ".lobbynode"

  validation {
    condition     = trimspace(var.dir) != "" && !can(regex("[[:cntrl:]]", var.dir))
    error_message = "dir must be the path of a directory."
  }
}

variable "nodes" {
  description = "How many nodes to run."
  type        = number
  default     = 3

  validation {
    condition     = contains([1, 3, 4, 5, 6, 7, 8, 9], var.nodes)
    error_message = "nodes must be 1, or from 3 to 9. A cluster of two needs both."
  }
}

variable "shards" {
  description = "The number of data shards to begin with. Leave it as it is after `lobbynode shards split`."
  type        = number
  default     = 4

  validation {
    condition     = contains(range(1, 257), var.shards)
    error_message = "shards must be a whole number from 1 to 256."
  }
}

variable "first_port" {
  description = "The first of 136 ports to use, and of 100 × (max_hosts + 1) with more hosts. The default is below the ephemeral range."
  type        = number
  default     = 17200

  validation {
    condition     = floor(var.first_port) == var.first_port && var.first_port >= 1024 && var.first_port <= 65400
    error_message = "first_port must be a whole number from 1024 to 65400."
  }
}

variable "max_hosts" {
  description = "The most game hosts to run. One always does, and the others come and go with demand."
  type        = number
  default     = 1

  validation {
    condition     = contains(range(1, 18), var.max_hosts) && (var.max_hosts == 1 || var.first_port + 100 * (var.max_hosts + 1) <= 65536)
    error_message = "max_hosts must be a whole number from 1 to 17, and first_port must leave 100 ports for each, and 100 more."
  }
}

variable "allow_exec" {
  description = "Directories or files that fleets may run, besides the binary."
  type        = list(string)
  default     = []
}

variable "server_settings" {
  description = "More flags of lobbynode server, such as { guest_logins = true }."
  type        = any
  default     = {}
}

variable "agent_settings" {
  description = "More flags of lobbynode agent."
  type        = any
  default     = {}
}

variable "revision" {
  description = "Change it to start whatever has stopped, as after a reboot."
  type        = string
  default     = ""
}
