"""What keeps declared outputs from giving a person away: rules, blur and exposure."""
